"""Data volumes and workspaces."""
