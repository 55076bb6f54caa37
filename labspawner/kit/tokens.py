"""How a notebook's or a job's own token is told from a person's."""

TOKEN_PREFIX = "labrun-"
