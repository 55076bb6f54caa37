"""Which cards each pod held and whether it used them, and how each model's cards were taken."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    # No row is rewritten: in earlier spans, NULL is a model or a share that is unknown.
    for column in (
        sa.Column("model", sa.Text),
        sa.Column("cards", sa.Double),
        sa.Column("is_spare", sa.Boolean, nullable=False, server_default=sa.false()),
        *(
            sa.Column(name, sa.Double, nullable=False, server_default="0")
            for name in ("measured_hours", "idle_hours", "load_hours")
        ),
    ):
        op.add_column("labspawner_spans", column)
    op.create_table(
        "labspawner_card_hours",
        sa.Column("hour", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model_key", sa.String(255), primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("samples", sa.Integer, nullable=False),
        *(
            sa.Column(name, sa.Double, nullable=False)
            for name in ("used", "spare", "idle", "asked", "most_asked")
        ),
    )
