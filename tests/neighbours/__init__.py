"""Upstream's own CRDs and roles, on the sandbox's API server. `make test-neighbours` runs this."""
