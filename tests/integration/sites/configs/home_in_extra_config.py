"""A profile made for each person mounts an NFS home at /home/NAME, past the usual settings."""


def for_person(spawner):
    name = spawner.user.name
    mount = {"name": "people", "mountPath": f"/home/{name}", "subPath": name}
    overrides = {
        "environment": {"HOME": f"/home/{name}"},
        "working_dir": f"/home/{name}",
        "extra_container_config": {"volumeMounts": [mount]},
        "extra_pod_config": {
            "volumes": [{"name": "people", "nfs": {"server": "127.0.0.1", "path": "/people"}}]
        },
    }
    return [{"display_name": "Yours", "kubespawner_override": overrides}]


c.KubeSpawner.profile_list = for_person
c.KubeSpawner.storage_pvc_ensure = False
c.KubeSpawner.volumes = c.KubeSpawner.volume_mounts = []
