"""Homes and a shared folder lie on one claim, and an init container prepares the home."""

home = {"name": "files", "subPath": "{username}"}
c.KubeSpawner.storage_pvc_ensure = False
c.KubeSpawner.volumes = [{"name": "files", "persistentVolumeClaim": {"claimName": "nas"}}]
c.KubeSpawner.volume_mounts = [
    {**home, "mountPath": "/home/jovyan"},
    {"name": "files", "subPath": "_all", "mountPath": "/home/jovyan/all", "readOnly": True},
]
c.KubeSpawner.init_containers = [
    {"name": "chown", "image": "busybox", "volumeMounts": [{**home, "mountPath": "/mnt"}]}
]
c.KubeSpawner.modify_pod_hook = lambda spawner, pod: pod
