"""A profile that shares a node: it is promised little, and may use nearly all of it."""

shared_node = {"cpu_guarantee": 0.1, "cpu_limit": 15.5, "mem_guarantee": "1G", "mem_limit": "60G"}
c.KubeSpawner.profile_list = [{"display_name": "Shared", "kubespawner_override": shared_node}]
