"""What an operator might have configured. The shared test hub runs with it."""

c = get_config()  # noqa: F821

# As in Zero-to-JupyterHub.
c.Spawner.consecutive_failure_limit = 5
c.KubeSpawner.mem_guarantee = "1G"

c.Labs.booking_hours = 100


c.JupyterHub.services = [
    {"name": "culler", "api_token": "culler-token"},
    {"name": "reports", "api_token": "reports-token"},
]
c.JupyterHub.load_roles = [
    {
        "name": "culler",
        "services": ["culler"],
        "scopes": ["list:users", "read:servers", "delete:servers"],
    },
    {
        "name": "lab-admin",
        "services": ["reports"],
        "groups": ["lab-admins"],
        "scopes": ["custom:labs:admin"],
    },
    {"name": "helpdesk", "groups": ["helpdesk"], "scopes": ["admin-ui", "list:users", "servers"]},
]


c.Labs.site_volumes = {
    "home": {
        "nfs": {"server": "nas", "path": "/homes"},
        "sub_path": "{user}",
        "mount_path": "/home/jovyan",
        "labs": ["on-site"],
    },
    "scratch": {
        "nfs": {"server": "nas", "path": "/scratch/{lab}/{user}"},
        "mount_path": "/scratch",
        "labs": ["on-site"],
    },
    "public": {
        "csi": {"driver": "datasets.example.org"},
        "mount_path": "/public",
        "read_only": True,
        "labs": ["on-site"],
    },
}


def add_large_sidecar(spawner, pod):
    resources = {"limits": {"cpu": "3500m", "memory": "1Gi"}}
    pod.spec.containers.append({"name": "agent", "image": "agent", "resources": resources})
    return pod


def fail(spawner, pod):
    raise RuntimeError("the operator's hook is broken")


def profile(slug, **overrides):
    return {"slug": slug, "display_name": slug.title(), "kubespawner_override": overrides}


c.KubeSpawner.profile_list = [
    profile("plain", image="plain"),
    profile("slow", image="slow"),
    profile("campus", uid=4242, supplemental_gids=[77]),
    profile("hurried-pull", image="slow", start_timeout=10),
    profile("hurried-hang", image="hung", start_timeout=10),
    profile("cpu-only") | {"cuda": False},
    profile(
        "secret-variable",
        environment={"KEY": {"valueFrom": {"secretKeyRef": {"name": "s3", "key": "key"}}}},
    ),
    profile(
        "secret-file",
        volumes=[{"name": "s3", "secret": {"secretName": "s3"}}],
        init_containers=[{"name": "prepare", "image": "helper"}],
    ),
    profile(
        "static-claim",
        volumes=[{"name": "nfs", "persistentVolumeClaim": {"claimName": "nfs"}}],
        volume_mounts=[{"name": "nfs", "mountPath": "/srv/nfs"}],
    ),
    profile("queued", extra_pod_config={"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}),
    profile("crowded", extra_resource_limits={"example.com/licence": "1"}),
    profile("missing", image="missing"),
    profile("hurried", image="hung", start_timeout=2),
    profile(
        "trainer",
        cpu_limit=2,
        mem_limit="6G",
        extra_resource_limits={"nvidia.com/gpu": "1", "nvidia.com/gpumem": "2048"},
    ),
    profile(
        "sidecars",
        init_containers=[
            {
                "name": "prepare",
                "image": "busybox",
                "volumeMounts": [{"name": "home", "mountPath": "/target"}],
            }
        ],
        extra_containers=[{"name": "proxy", "image": "envoy"}],
    ),
    profile(
        "own-shm",
        volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}],
        volume_mounts=[{"name": "shm", "mountPath": "/dev/shm/"}],
    ),
    profile("elsewhere", environment={"HOME": "/home/rstudio"}),
    profile("slice", extra_resource_limits={"nvidia.com/gpu": "1", "nvidia.com/gpucores": "30"}),
    profile("privileged", privileged=True, allow_privilege_escalation=True),
    profile("cuda", environment={"NVIDIA_VISIBLE_DEVICES": "all"}),
    profile("nowhere", node_selector={"pool": "retired"}),
    profile("inflated", modify_pod_hook=lambda spawner: add_large_sidecar),
    profile("broken", modify_pod_hook=lambda spawner: fail),
    profile(
        "host-path",
        volumes=[{"name": "root", "hostPath": {"path": "/"}}],
        volume_mounts=[{"name": "root", "mountPath": "/host"}],
    ),
    {
        "slug": "custom",
        "display_name": "Custom",
        "profile_options": {
            "image": {
                "display_name": "Image",
                "choices": {
                    "small": {"display_name": "Small", "kubespawner_override": {"image": "small"}},
                    "large": {
                        "display_name": "Large",
                        "kubespawner_override": {"image": "large", "cpu_limit": 3},
                    },
                },
                "unlisted_choice": {
                    "enabled": True,
                    "display_name": "Image name",
                    "validation_regex": r"^.+:.+$",
                    "validation_message": "give a tag",
                    "kubespawner_override": {"image": "{value}"},
                },
            }
        },
    },
]
