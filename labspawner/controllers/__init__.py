"""All that runs by itself."""
