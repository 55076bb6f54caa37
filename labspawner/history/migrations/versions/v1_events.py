"""The table of events."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "labspawner_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.DateTime, nullable=False, index=True),
        sa.Column("action", sa.String(64), nullable=False),
        sa.Column("actor", sa.Text),
        sa.Column("lab", sa.Text, nullable=False),
        sa.Column("lab_id", sa.String(64), index=True),
        sa.Column("code", sa.String(64)),
        sa.Column("details", sa.JSON, nullable=False),
    )
