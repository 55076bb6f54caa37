"""Helpers for driving a sandbox as its users and its cluster's admin would."""
