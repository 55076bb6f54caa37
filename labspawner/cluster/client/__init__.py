"""Talking to the API server: requests, watches, retries, labels and quantities."""
