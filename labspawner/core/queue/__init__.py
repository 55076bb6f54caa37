"""The waitlist's order, reservations and forecasts."""
