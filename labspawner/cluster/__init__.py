"""Kubernetes: watching it, reading its objects into core records, and writing ours."""
