"""What a lab's namespace takes over from the hub's: copies, and the network policy."""

from base64 import b64encode

from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

NEEDS = """
c.KubeSpawner.image_pull_secrets = ["registry"]
c.KubeSpawner.service_account = "notebooks"
c.Labs.copied_secrets = ["s3", "registry", "absent"]
c.Labs.copied_config_maps = ["pip"]
c.Labs.copied_service_accounts = ["notebooks"]
"""


def secret(text):
    return {"data": {"key": b64encode(text.encode()).decode()}}


def test_listed_objects_are_copied_kept_current_and_taken_away_and_gaps_are_reported(
    hub, kube, lab
):
    def copy(plural, name):
        return kube.get(plural, where, name) or {}

    where, identity = lab.namespace, {"iam.example.org/role": "reader"}
    originals = {
        ("secrets", "s3"): secret("first"),
        ("secrets", "private"): secret("never"),
        ("configmaps", "pip"): {"data": {"pip.conf": "[global]"}},
        ("serviceaccounts", "notebooks"): {},
    }
    for (plural, name), content in originals.items():
        kube.create(
            plural, HUB_NAMESPACE, {"metadata": {"name": name, "annotations": identity}, **content}
        )
    log_before = len(hub.hub_log)
    with hub.configured(NEEDS):
        eventually(lambda: all(copy(*key) for key in originals if key[1] != "private"))
        assert copy("serviceaccounts", "notebooks")["metadata"]["annotations"] == identity
        assert copy("secrets", "private") == {}

        gaps = ["claim nfs", "Secret registry, which does not exist", "mount a host path"]
        eventually(lambda: all(words in str(hub.failures()) for words in gaps), hub.failures)
        assert len(hub.failures()) == len(gaps)
        assert "Secret registry, which does not exist" in hub.hub_log[log_before:]

        kube.patch("secrets", HUB_NAMESPACE, "s3", secret("second"))
        eventually(lambda: copy("secrets", "s3")["data"] == secret("second")["data"])
        kube.delete("secrets", where, "s3")
        lab.run("work", profile="secret-variable")
        lab.stop("work")
    eventually(lambda: not any(copy(*key) for key in originals))
    eventually(lambda: "Add s3 to Labs.copied_secrets." in str(hub.failures()))
    for plural, name in originals:
        kube.delete(plural, HUB_NAMESPACE, name)


def test_a_labs_policy_follows_the_one_that_the_operator_has_for_notebooks(kube, lab):
    def policy():
        return kube.get("networkpolicies", lab.namespace, "labspawner")["spec"]

    usual, allowed = policy(), {"podSelector": {"matchLabels": {"may-call": "true"}}}
    database = {
        "to": [{"ipBlock": {"cidr": "10.1.2.3/32"}}],
        "ports": [{"port": 5432, "protocol": "TCP"}],
    }
    for name, component, egress in (
        ("notebooks", "singleuser-server", database),
        ("hub", "hub", {}),
    ):
        spec = {
            "podSelector": {"matchLabels": {"component": component}},
            "ingress": [{"from": [allowed]}],
            "egress": [egress],
        }
        kube.create("networkpolicies", HUB_NAMESPACE, {"metadata": {"name": name}, "spec": spec})
    eventually(lambda: policy()["egress"] == [database])
    at_home = {"matchLabels": {"kubernetes.io/metadata.name": HUB_NAMESPACE}}
    assert policy()["ingress"] == [{"from": [{**allowed, "namespaceSelector": at_home}]}]
    lab.until("ready")

    for name in ("notebooks", "hub"):
        kube.delete("networkpolicies", HUB_NAMESPACE, name)
    eventually(lambda: policy() == usual)
