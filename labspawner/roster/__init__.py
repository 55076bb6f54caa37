"""From a file to the labs and members that it wants."""
