"""Kubernetes objects as JSON, read into records and written from them."""
