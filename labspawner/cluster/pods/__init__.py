"""Building, sending, following, diagnosing and removing pods."""
