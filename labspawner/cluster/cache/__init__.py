"""What the watches hold."""
