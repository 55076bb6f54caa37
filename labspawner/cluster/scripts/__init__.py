"""Programs that run in pods from their source text, on the standard library alone."""
