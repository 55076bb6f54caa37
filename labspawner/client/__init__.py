"""The client of a hub's REST API. It imports only the standard library."""
