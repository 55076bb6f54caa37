"""Each run of a job, with how it ended and what it used."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "labspawner_job_runs",
        sa.Column("lab_id", sa.String(64), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("task", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("serial", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("job", sa.String(32), nullable=False),
        sa.Column("time", sa.DateTime, nullable=False, index=True),
        sa.Column("outcome", sa.JSON, nullable=False),
        sa.Column("samples", sa.JSON, nullable=False),
    )
    op.create_index("ix_labspawner_job_logs_time", "labspawner_job_logs", ["time"])
