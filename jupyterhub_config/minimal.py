"""The least that adds labs to a hub that already runs KubeSpawner.

Apply the output of `labspawner manifests --namespace <the hub's namespace>` first.
"""

import labspawner

c = get_config()  # noqa: F821

labspawner.setup(c)

# Several notebooks for each person. Without this, everyone has one and moves it between labs.
c.JupyterHub.allow_named_servers = True
