"""Homes and shared folders on a claim of the hub's namespace."""

import pytest

from tests.integration.sites.rig import CONFIGS, make_claim
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.waiting import eventually

SITE = (CONFIGS / "static_claim.py").read_text() + "c.KubeSpawner.modify_pod_hook = None\n"
EXPORT = {"server": "127.0.0.1", "path": "/export"}
SITE_VOLUMES = f"""
c.Labs.site_volumes = {{
    "home": {{"nfs": {EXPORT}, "sub_path": "{{user}}", "mount_path": "/home/jovyan"}},
    "all": {{"nfs": {EXPORT}, "sub_path": "_all", "mount_path": "/home/jovyan/all"}},
}}
"""


@pytest.fixture
def claim(kube):
    yield lambda **source: make_claim(kube, HUB_NAMESPACE, "nas", **source)
    kube.delete("persistentvolumeclaims", HUB_NAMESPACE, "nas")
    eventually(lambda: not kube.get("persistentvolumeclaims", HUB_NAMESPACE, "nas"))


def about_the_claim(hub, status):
    found = (each for each in hub.doctor() if each["status"] == status)
    return [f"{each['message']} {each['remedy']}" for each in found if "claim nas" in str(each)]


def mounts(lab):
    """For each path of each container, the export's folder or the claim that is there."""
    spec = lab.pod()["spec"]
    volumes = {each["name"]: each for each in spec["volumes"]}

    def shown(mount):
        volume = volumes[mount["name"]]
        if "nfs" in volume:
            return f"{volume['nfs']['path']}/{mount['subPath']}"
        return volume["persistentVolumeClaim"]["claimName"]

    return {
        mount["mountPath"]: shown(mount)
        for container in spec["initContainers"] + spec["containers"]
        for mount in container["volumeMounts"]
        if mount["mountPath"] != "/dev/shm" and mount["name"] != "labspawner-kit"
    }


def on_the_export(person):
    home = f"/export/{person.name}"
    return {"/mnt": home, "/home/jovyan": home, "/home/jovyan/all": "/export/_all"}


def test_an_nfs_export_is_mounted_in_labs_and_a_workspace_that_exists_is_kept(hub, ana, lab, claim):
    lab.run("earlier")
    lab.stop("earlier")
    workspace = lab.workspace()["name"]
    claim(nfs=EXPORT, mountOptions=["soft"])
    with hub.configured(SITE):
        assert "your own folder on the site's storage" in lab.check(name="work").message
        lab.run("work")
        assert mounts(lab) == on_the_export(ana)
        lab.stop("work")
        lab.run("earlier")
        assert mounts(lab) == {**on_the_export(ana), "/mnt": workspace, "/home/jovyan": workspace}
        lab.stop("earlier")
        (caution,) = eventually(lambda: about_the_claim(hub, "warning"))
        assert "mount options (soft)" in caution
        assert about_the_claim(hub, "failed") == []


@pytest.mark.long
def test_other_storage_is_told_of_at_once_and_each_setting_that_is_named_mends_it(
    hub, ana, lab, claim
):
    claim(csi={"driver": "ceph.example.org", "volumeHandle": "homes"})
    log_before = len(hub.hub_log)
    with hub.configured(SITE):
        (failure,) = eventually(lambda: about_the_claim(hub, "failed"))
        assert "Labs.site_claims.nas" in failure
        assert "Labs.site_volumes" in failure
        assert failure in hub.hub_log[log_before:]
        refusal = lab.launch("work").refused(400, "invalid_option").message
        assert "needs a volume named “nas”" in refusal
        assert lab.check(name="work").message == refusal

        for remedy in (f"c.Labs.site_claims = {{'nas': {{'nfs': {EXPORT}}}}}", SITE_VOLUMES):
            hub.config.write_text(f"{hub.config.read_text()}\nc.Labs.site_claims = {{}}\n{remedy}")
            hub.restart_hub()
            lab.run("work")
            assert mounts(lab) == on_the_export(ana)
            assert "nas" not in str(lab.pod()["spec"]["volumes"])
            lab.stop("work")
            eventually(lambda: not about_the_claim(hub, "failed"))
