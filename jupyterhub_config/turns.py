"""A hub whose GPUs are scarce: two partitions, a limit for each person, and leases."""

import labspawner

c = get_config()  # noqa: F821

labspawner.setup(c)
c.JupyterHub.allow_named_servers = True

c.Labs.partitions = {
    "short": {"gpus": 2, "cpu": 32, "memory": "64Gi", "hours": 24},
    "long": {"gpus": 1, "cpu": 16, "memory": "32Gi", "hours": 168, "priority": 10},
}
# Over all labs, so that a second lab is no way round a budget.
c.Labs.person_limit = {"gpus": 3, "running": 4}
c.Labs.lease_hours = 8
