"""The audit, usage reports and notices."""
