from types import SimpleNamespace

import pytest
from kubernetes_asyncio.client import (
    V1Container,
    V1EnvFromSource,
    V1SecretEnvSource,
    V1SecurityContext,
)
from traitlets.config import Config

from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.policy import Policy
from labspawner.hub.config.pod_settings import PodSettings


def cache(**namespace_settings):
    return SimpleNamespace(
        namespace_settings=NamespaceSettings(**namespace_settings),
        known=False,
        policy=Policy(),
        site_claims=SiteClaims("hub", Policy(), Ledger()),
    )


def gaps(settings, **namespace_settings):
    return [gap.message for gap in PodSettings(settings).gaps(cache(**namespace_settings))]


def test_references_are_found_in_every_spelling_and_in_profiles():
    c = Config().KubeSpawner
    c.init_containers.append(
        V1Container(
            name="i", env_from=[V1EnvFromSource(secret_ref=V1SecretEnvSource(name="model"))]
        )
    )
    c.image_pull_secrets = "bare"
    c.environment = {
        "SECRET": "only text",
        "A": {"valueFrom": {"configMapKeyRef": {"name": "env", "key": "k"}}},
    }
    c.volumes = {
        "a": {"name": "a", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
        "b": {"name": "b", "secret": {"secretName": "optional", "optional": True}},
        "c": {"name": "c", "secret": {"secret_name": "of-{username}"}},
    }
    c.profile_list = [
        {
            "profile_options": {
                "o": {"choices": {"x": {"kubespawner_override": {"service_account": "chosen"}}}}
            }
        }
    ]
    named = [message.removeprefix("Notebooks need ").partition(",")[0] for message in gaps(c)]
    assert named == [
        "ConfigMap env",
        "Secret bare",
        "Secret model",
        "Secret of-{username}",
        "Secret projected",
        "ServiceAccount chosen",
    ]


def test_a_home_that_labs_cannot_mount_is_a_caution_and_any_other_claim_is_a_gap():
    names = {"homes": "/home/jovyan/", "datasets": "/data"}
    settings = {
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names],
        "volume_mounts": [{"name": name, "mountPath": path} for name, path in names.items()],
    }
    (gap,), (caution,) = gaps(settings), PodSettings(settings).cautions(cache())
    assert "claim datasets" in gap
    assert "claim homes" in caution.message


def test_a_claim_of_a_fixed_name_is_static_though_kubespawner_would_make_it():
    folders = {"{username}": "/home/jovyan", "_shared": "/home/jovyan/shared"}
    settings = {
        "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": "{pvc_name}"}}],
        "volume_mounts": [
            {"name": "home", "mountPath": path, "subPath": folder}
            for folder, path in folders.items()
        ],
    }
    assert gaps(settings) == gaps({**settings, "pvc_name_template": "claim-{username}"}) == []
    settings["pvc_name_template"] = "homes"
    (gap,), (caution,) = gaps(settings), PodSettings(settings).cautions(cache())
    assert "claim homes" in gap
    assert "claim homes" in caution.message


def test_a_home_on_a_volume_that_is_no_claim_is_a_caution():
    settings = {
        "volumes": [{"name": "home", "nfs": {"server": "nas", "path": "/export"}}],
        "volume_mounts": [{"name": "home", "mountPath": "/home/jovyan", "subPath": "{username}"}],
    }
    (caution,) = PodSettings(settings).cautions(cache())
    assert "Labs.site_volumes" in caution.remedy


def test_a_working_folder_that_no_workspace_can_cover_is_a_gap():
    profile = {"kubespawner_override": {"extra_container_config": {"working_dir": "/usr/app"}}}
    (gap,) = gaps({"profile_list": [{}, profile]})
    assert "/usr/app" in gap


def test_the_charts_init_container_is_a_gap_only_under_pod_security():
    settings = {
        "init_containers": [
            V1Container(name="i", security_context=V1SecurityContext(privileged=True))
        ]
    }
    assert (len(gaps(settings)), len(gaps(settings, pod_security="baseline"))) == (0, 1)


@pytest.mark.parametrize("override", [{"volume_mounts": [{"name": "home"}]}, {"volumes": 5}])
def test_a_profile_that_only_a_hook_could_complete_is_a_caution(override):
    settings = PodSettings({"profile_list": [{}, {"kubespawner_override": override}]})
    (caution,) = settings.cautions(cache())
    assert "profile 2 cannot be worked out" in caution.message
    assert list(settings.gaps(cache())) == []


def test_hub_wide_limits_that_labs_do_not_follow_are_a_caution():
    (caution,) = PodSettings({"cpu_guarantee": 0.05, "cpu_limit": 4}).cautions(cache())
    assert "not the hub-wide cpu_limit" in caution.message
    assert list(PodSettings({"mem_guarantee": "1G"}).cautions(cache())) == []
