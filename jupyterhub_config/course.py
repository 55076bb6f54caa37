"""A hub for teaching: teachers create labs, and add their class's group as launchers."""

import labspawner

c = get_config()  # noqa: F821

labspawner.setup(c)

c.JupyterHub.load_groups = {
    "teachers": {"users": ["ana"]},
    "students": {"users": ["ben", "carla"]},
}

# One notebook each, always in a lab.
c.JupyterHub.allow_named_servers = False
c.Labs.no_lab = "off"

c.Labs.sizes = {
    "Seminar": {"cpu": 12, "memory": "24Gi", "vram": "24Gi", "disk": "100Gi"},
    "Lecture": {"cpu": 40, "memory": "80Gi", "vram": "80Gi", "disk": "400Gi"},
}
c.Labs.default_size = "Seminar"
c.Labs.tenants = {"teaching": {"creators": ["teachers"], "custom_resources": False}}
c.Labs.launch_defaults = {"cpu": 1, "memory": "2Gi", "workspace": "5Gi"}
