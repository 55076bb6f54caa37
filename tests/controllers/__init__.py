"""Controllers on an injected clock, with no cluster."""
