"""Hubs that are configured as real sites are."""
