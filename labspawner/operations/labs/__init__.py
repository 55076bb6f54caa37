"""Labs, their members and their settings."""
