"""The audit record, in SQL. It is never on a launch's path."""
