"""Notices, jobs' logs, and what each pod held for how long."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "labspawner_notices",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("recipient", sa.String(255), nullable=False, index=True),
        sa.Column("content", sa.JSON, nullable=False),
    )
    op.create_table(
        "labspawner_job_logs",
        sa.Column("job", sa.String(32), primary_key=True),
        sa.Column("serial", sa.Integer, primary_key=True),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "labspawner_spans",
        sa.Column("pod", sa.String(64), primary_key=True),
        sa.Column("lab_id", sa.String(64), nullable=False, index=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("tenant", "lab", "person", "kind", "name")
        ),
        sa.Column("began", sa.DateTime, nullable=False),
        sa.Column("until", sa.DateTime, nullable=False, index=True),
        sa.Column("is_over", sa.Boolean, nullable=False),
        sa.Column("reserved", sa.JSON, nullable=False),
        sa.Column("used", sa.JSON, nullable=False),
    )
