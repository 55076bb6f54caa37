"""All that labspawner uses of JupyterHub and KubeSpawner that is private to them, or patched.

`contract` lists it and is checked at start-up. Ruff keeps private names out of other packages.
"""
