"""The audit, usage, notices and jobs' logs, in SQL. It is never on a launch's path."""
