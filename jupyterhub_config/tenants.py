"""Two departments on one cluster, each under a cap, and a group that administers their labs."""

import labspawner

c = get_config()  # noqa: F821

labspawner.setup(c)
c.JupyterHub.allow_named_servers = True

# Usually the authenticator fills these groups, with `manage_groups`.
c.JupyterHub.load_groups = {
    "physics": {"users": ["ana", "ben"]},
    "biology": {"users": ["ana", "carla"]},
    "biology-staff": {"users": ["ana"]},
    "lab-admins": {"users": ["dana"]},
}

c.Labs.tenants = {
    "physics": {"groups": ["physics"], "limit": {"cpu": 64, "vram": "48Gi", "disk": "2Ti"}},
    "biology": {
        "groups": ["biology"],
        "limit": {"cpu": 32, "memory": "128Gi", "vram": "24Gi", "disk": "1Ti"},
        "creators": ["biology-staff"],
        "sizes": ["CPU", "S", "M"],
        "labs_per_person": 2,
    },
}

# Outside a lab there is no budget, so there are no GPUs either.
c.Labs.no_lab = "cpu-only"

c.JupyterHub.load_roles = [
    {"name": "lab-admin", "groups": ["lab-admins"], "scopes": ["custom:labs:admin"]},
]
