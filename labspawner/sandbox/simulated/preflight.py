"""What a kubelet finds wrong with a pod before it runs anything, in a kubelet's own words."""

from labspawner.cluster.client.api import CONFIG_MAPS, NODES, SECRETS, Json, KubeApi
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.gpus.resources import NVIDIA, vendor_of
from labspawner.cluster.objects.pods import limits_of


async def device_plugins_objection(api: KubeApi, pod: Json) -> str | None:
    limits = limits_of(pod["spec"]["containers"][0])
    count = max((whole(limits[name]) for name in limits if vendor_of(name)), default=0)
    node = await api.find(NODES.path(name=pod["spec"]["nodeName"])) if count > 1 else None
    if node and labels_of(node).get(f"{NVIDIA}.sharing-strategy") == "mps":
        return f"Allocate failed: maximum request size for shared resources is 1; found {count}"
    return None


async def missing_for_volumes(api: KubeApi, pod: Json) -> str | None:
    for volume in pod["spec"].get("volumes", ()):
        for source in volume.get("projected", {}).get("sources", [volume]):
            if missing := await _missing(api, pod, source.get("secret"), source.get("configMap")):
                return f'MountVolume.SetUp failed for volume "{volume["name"]}" : {missing}'
    return None


async def missing_for_variables(api: KubeApi, pod: Json) -> str | None:
    main = pod["spec"]["containers"][0]
    for source in [
        *main.get("envFrom", ()),
        *(each.get("valueFrom", {}) for each in main.get("env", ())),
    ]:
        secret = source.get("secretRef") or source.get("secretKeyRef")
        config_map = source.get("configMapRef") or source.get("configMapKeyRef")
        if missing := await _missing(api, pod, secret, config_map):
            return missing
    return None


async def _missing(
    api: KubeApi, pod: Json, secret: Json | None, config_map: Json | None
) -> str | None:
    for word, collection, reference in (
        ("secret", SECRETS, secret),
        ("configmap", CONFIG_MAPS, config_map),
    ):
        if reference and not reference.get("optional"):
            name = reference.get("secretName") or reference["name"]
            if await api.find(collection.path(pod["metadata"]["namespace"], name)) is None:
                return f'{word} "{name}" not found'
    return None
