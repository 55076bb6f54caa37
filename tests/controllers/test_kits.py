"""Clearing away the kits of earlier versions."""

import json

from labspawner.cluster.client.api import CONFIG_MAPS, NAMESPACES
from labspawner.cluster.objects import kit
from labspawner.cluster.pods.kits import note_kit
from tests.controllers.rig import NAMESPACE, hub_with_a_lab, pod_path


async def test_an_old_kit_stays_for_as_long_as_a_pod_has_it():
    hub = await hub_with_a_lab()
    note = {"labspawner.io/kits": json.dumps(["old", "older"])}
    hub.api.put_as_other(NAMESPACES.path(name=NAMESPACE), {"metadata": {"annotations": note}})
    for name in ("old", "older", kit.NAME):
        hub.api.put_as_other(CONFIG_MAPS.path(NAMESPACE, name), {})
    hub.start_notebook("ana")
    volume = {"name": "labspawner-kit", "configMap": {"name": "old"}}
    hub.api.put_as_other(pod_path("ana"), {"spec": {"volumes": [volume]}})

    def kits():
        return {path.rpartition("/")[2] for path in hub.api.objects if "/configmaps/" in path}

    await note_kit(hub.cache, hub.lab)
    assert kits() == {"old", kit.NAME}
    hub.api.remove(pod_path("ana"))
    await note_kit(hub.cache, hub.lab)
    assert kits() == {kit.NAME}
