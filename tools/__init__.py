"""What writes the files that are generated from the source."""
