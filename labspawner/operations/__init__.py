"""Use cases. Each checks permission, decides, writes, and publishes what happened."""
