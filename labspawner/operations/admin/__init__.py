"""What administrators do, and following changes to accounts."""
