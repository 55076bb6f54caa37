"""The spawner, and the pod that it makes of the site's settings and hooks."""
