from types import SimpleNamespace

from kubernetes_asyncio.client import (
    V1Container,
    V1EnvFromSource,
    V1SecretEnvSource,
    V1SecurityContext,
)
from traitlets.config import Config

from labspawner.cluster.furnishing import Furnishing
from labspawner.hub.pod_settings import PodSettings


def gaps(settings, **furnishing):
    inventory = SimpleNamespace(furnishing=Furnishing(**furnishing), known=False)
    return [gap.message for gap in PodSettings(settings).gaps(inventory)]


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


def test_a_static_home_is_no_gap_since_a_workspace_replaces_it():
    volumes = [
        {"name": name, "persistentVolumeClaim": {"claimName": name}}
        for name in ("homes", "datasets")
    ]
    (gap,) = gaps(
        {"volumes": volumes, "volume_mounts": [{"name": "homes", "mountPath": "/home/jovyan/"}]}
    )
    assert "claim datasets" in gap


def test_the_charts_init_container_is_a_gap_only_under_pod_security():
    settings = {
        "init_containers": [
            V1Container(name="i", security_context=V1SecurityContext(privileged=True))
        ]
    }
    assert (len(gaps(settings)), len(gaps(settings, pod_security="baseline"))) == (0, 1)
