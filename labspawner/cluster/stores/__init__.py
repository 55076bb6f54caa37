"""Writes to Kubernetes, each of which returns once the cache shows it."""
