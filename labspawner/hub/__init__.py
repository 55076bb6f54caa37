"""Adapters between JupyterHub and the use cases: spawner, form, REST routes and pages."""
