"""Launching, listing, changing and stopping notebooks and jobs."""
