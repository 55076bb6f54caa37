"""Which folder of which claim is a person's home outside labs, and so can be copied."""

from types import SimpleNamespace

import pytest
from kubespawner import KubeSpawner

from labspawner.cluster.pods.homes import WORKSPACE_VOLUME
from labspawner.core.base.refusals import Refusal
from labspawner.hub.spawner.pod_sketch import Overlay, sketch_spec
from labspawner.hub.spawner.pod_template import home_claim, mark_own_claim


class Spawner(KubeSpawner):
    """As the site configured it, with no client for a cluster."""

    __module__ = "labspawner.stock"

    def __init__(self, claim, folder, **traits):
        self.user = SimpleNamespace(name="ana", id=1)
        self.orm_spawner = SimpleNamespace(name="", server=None)
        self.namespace, self.pvc_name = "hub", "claim-ana"
        self.volumes = [{"name": "home", "persistentVolumeClaim": {"claimName": claim}}]
        self.volume_mounts = [{"name": "home", "mountPath": "/home/jovyan", "subPath": folder}]
        for name, value in traits.items():
            setattr(self, name, value)


def found(claim, folder, **traits):
    return home_claim(Overlay(Spawner(claim, folder, **traits), []))


def hook(spawner, pod):
    return pod


def test_a_home_with_the_persons_name_is_theirs_whatever_code_the_site_has():
    assert found("homes", "prod/{username}", modify_pod_hook=hook) == ("homes", "prod/ana")
    assert found("claim-{username}", "", modify_pod_hook=hook) == ("claim-ana", "")


@pytest.mark.parametrize("folder", ["", "prod", "banana"])
def test_everyones_folder_is_not_copied_where_a_hook_may_narrow_it(folder):
    assert found("homes", folder) == ("homes", folder)
    with pytest.raises(Refusal):
        found("homes", folder, modify_pod_hook=hook)


@pytest.mark.parametrize(
    ("template", "claim", "is_theirs"),
    [
        ("claim-{username}", "claim-ana", True),
        ("of-ana", "of-ana", True),
        ("homes", "homes", False),
    ],
)
def test_only_a_claim_of_their_own_gives_way_to_the_workspace(template, claim, is_theirs):
    spawner = Spawner(claim, "_shared", pvc_name_template=template, pvc_name=claim)
    spec = sketch_spec(Overlay(spawner, []))
    mark_own_claim(spec, spawner, SimpleNamespace(source_of=lambda _claim: None))
    (mount,) = spec["containers"][0]["volumeMounts"]
    assert (mount["name"] == WORKSPACE_VOLUME) is is_theirs
