"""Moving a volume's files, through short-lived pods."""
