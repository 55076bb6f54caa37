"""Alembic's entry point. `history.database` gives it the connection."""

from alembic import context

# A table of our own, so that the hub's database can hold the history too.
context.configure(
    connection=context.config.attributes["connection"], version_table="labspawner_version"
)
context.run_migrations()
