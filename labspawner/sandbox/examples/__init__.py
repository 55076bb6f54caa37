"""Example labs, people and work, which are added through the REST API."""
