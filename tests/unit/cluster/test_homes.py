"""Where the workspace goes in the pods that sites make, and what becomes of their claims."""

from copy import deepcopy
from dataclasses import replace

import pytest

from labspawner.cluster.cache.site_claims import SiteClaims, read_export
from labspawner.cluster.pods import homes
from labspawner.cluster.pods.storage import mount_storage
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.policy import Policy
from labspawner.core.model.request import Template
from tests.unit.builders import World, node

NFS = {"nfs": {"server": "nas", "path": "/export"}}
OWN = {"persistentVolumeClaim": {"claimName": "claim-ana"}}
ON_NFS = {"persistentVolumeClaim": {"claimName": "on-nfs"}}
ON_CEPH = {"persistentVolumeClaim": {"claimName": "on-ceph"}}
EMPTY = {"emptyDir": {}}
ROOT = {"runAsUser": 0}


def pod(*mounts, env=(), **main):
    """Each mount is a path, a volume and optionally a folder in it."""
    volumes = {str(volume): {"name": str(volume), **volume} for _path, volume, *_ in mounts}
    main["env"] = [{"name": name, "value": value} for name, value in dict(env).items()]
    main["volumeMounts"] = [
        {"name": str(volume), "mountPath": path, **({"subPath": folder[0]} if folder else {})}
        for path, volume, *folder in mounts
    ]
    return {"containers": [main], "volumes": list(volumes.values())}


def in_a_lab(spec, keeps_site_homes=True, **options):
    """What is at each path once the pod is admitted and finished, or else why it is refused."""
    world, spec = World([node()]), deepcopy(spec)
    policy = replace(Policy(), site_claims={"on-nfs": NFS}, keeps_site_homes=keeps_site_homes)
    claims = SiteClaims("hub", policy, world.ledger)
    homes.use_workspace_for(spec, "claim-ana")
    plan = world.check(template=Template(layout=homes.read_layout(spec, claims)), **options)
    if reasons := getattr(plan, "reasons", None):
        return str(reasons[0].text)
    mount_storage(spec, plan, claims, Ledger())

    def shown(mount):
        volume = homes.volume_of(spec, mount)
        claim = volume.get("persistentVolumeClaim", {}).get("claimName", "")
        source = "workspace" if "workspace" in claim else claim or max(volume.keys() - {"name"})
        return "/".join(filter(None, [source, mount.get("subPath")]))

    mounts = spec["containers"][0]["volumeMounts"]
    assert {each["name"] for each in mounts} == {each["name"] for each in spec["volumes"]}
    assert len({each["mountPath"] for each in mounts}) == len(mounts)
    return {each["mountPath"]: shown(each) for each in mounts}


@pytest.mark.parametrize(
    ("spec", "folder"),
    [
        (pod(env={"HOME": "/home/ana/"}), "/home/ana"),
        (pod(env={"WHO": "ana", "HOME": "/users/$(WHO)"}), "/users/ana"),
        (pod(env={"NB_USER": "ana"}, securityContext=ROOT), "/home/ana"),
        ({**pod(env={"NB_USER": "ana"}), "securityContext": ROOT}, "/home/ana"),
        (pod(env={"HOME": "/opt/app-root/src"}), "/opt/app-root/src"),
        (pod(workingDir="/work"), "/work"),
        (pod(env={"JUPYTERHUB_ROOT_DIR": "/notebooks"}), "/notebooks"),
        (pod(args=["jupyterhub-singleuser", "--ServerApp.root_dir=/tf"]), "/tf"),
        (pod(args=["start.sh", "--notebook-dir", "/tf"]), "/tf"),
        (pod(args=["--notebook-dir=/users/${WHO}"], env={"WHO": "ana"}), "/users/ana"),
        (pod(("/home/ana", {}), env={"HOME": "/home/ana"}), "/home/ana"),
        (pod(("/home/ana", EMPTY), env={"HOME": "/home/ana"}), "/home/ana"),
        (pod(("/home/jovyan/work", EMPTY), workingDir="/home/jovyan/work"), "/home/jovyan/work"),
        (pod(("/home/ana", ON_CEPH, "ana"), env={"HOME": "/home/ana"}), "/home/ana"),
        (pod(("/home/rstudio", OWN)), "/home/rstudio"),
        (pod(("/home/jovyan", ON_CEPH, "ana"), ("/home/r", ON_CEPH, "ana")), "/home/r"),
    ],
)
def test_the_workspace_is_also_put_where_work_would_be_saved(spec, folder):
    assert in_a_lab(spec) == {"/home/jovyan": "workspace", folder: "workspace"}


@pytest.mark.parametrize(
    "spec",
    [
        pod(),
        pod(env={"NB_USER": "ana"}),
        pod(workingDir="/home/jovyan/work"),
        pod(env={"JUPYTERHUB_ROOT_DIR": "~/notebooks"}),
        pod(env={"JUPYTERHUB_ROOT_DIR": "/"}),
        pod(args=["--notebook-dir=/home/$NB_USER/work"]),
        pod(("/home/jovyan", OWN)),
        pod(("/home/jovyan/", EMPTY)),
        pod(("/home/jovyan", ON_CEPH, "ana")),
        {**pod(), "volumes": [{"name": "unmounted", **ON_CEPH}]},
    ],
)
def test_one_workspace_is_enough_where_all_work_is_below_it(spec):
    assert list(in_a_lab(spec).values()) == ["workspace"]


@pytest.mark.parametrize(
    ("mounts", "home"), [([("/work", EMPTY)], "/work/ana"), ([], "/work/.home")]
)
def test_a_working_folder_above_the_home_lasts_too(mounts, home):
    spec = pod(*mounts, env={"HOME": home}, workingDir="/work")
    assert in_a_lab(spec) == dict.fromkeys(["/home/jovyan", home, "/work"], "workspace")


def test_a_lasting_home_inside_the_workspace_is_known_as_a_home():
    spec = pod(("/home/jovyan/ana", NFS), env={"HOME": "/home/jovyan/ana"})
    assert homes.read_layout(spec, SiteClaims("hub", Policy(), World([]).ledger)).has_other_home


@pytest.mark.parametrize("volume", [NFS, ON_NFS])
def test_a_home_that_lasts_is_left_where_it_is_and_gets_the_data_volumes(volume):
    spec = pod(("/home/ana", volume, "ana"), env={"HOME": "/home/ana"})
    assert in_a_lab(spec, volumes=[{"name": "data", "size": "1Gi"}]) == {
        "/home/ana": "nfs/ana",
        "/home/ana/data": "data",
        "/home/jovyan": "workspace",
        "/home/jovyan/data": "data",
    }


def test_a_home_on_a_static_claim_takes_the_workspaces_place_unless_one_is_wanted():
    spec = pod(("/home/jovyan", ON_NFS, "ana"), ("/all", ON_NFS, "_all"), workingDir="/work")
    assert in_a_lab(spec) == {"/home/jovyan": "nfs/ana", "/work": "nfs/ana", "/all": "nfs/_all"}
    with_workspace = {"/home/jovyan": "workspace", "/work": "workspace", "/all": "nfs/_all"}
    assert in_a_lab(spec, workspace={"size": "1Gi"}) == with_workspace
    assert in_a_lab(spec, keeps_site_homes=False) == with_workspace


def test_a_folder_of_a_home_that_cannot_be_mounted_becomes_a_folder_of_the_workspace():
    spec = pod(("/home/jovyan", ON_CEPH, "ana"), ("/home/jovyan/.r", ON_CEPH, "ana/.rstudio"))
    assert in_a_lab(spec) == {"/home/jovyan": "workspace", "/home/jovyan/.r": "workspace/.rstudio"}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (pod(env={"HOME": "/"}), "saves files in “/”"),
        (pod(workingDir="/usr/src/app"), "saves files in “/usr/src/app”"),
        (pod(env={"HOME": "/home/$(FROM_A_SECRET)"}), "saves files in"),
        (pod(("/home/jovyan", ON_CEPH, "ana"), ("/all", ON_CEPH, "anabel")), "named “on-ceph”"),
        (pod(("/data", ON_CEPH), workingDir="/data/ana"), "named “on-ceph”"),
        (pod(args=["--notebook-dir=/users/$FROM_THE_IMAGE"]), "saves files in"),
        (pod(("/home", ON_CEPH), ("/all", ON_CEPH, "all"), env={"HOME": "/home/a"}), "“on-ceph”"),
    ],
)
def test_what_would_lose_files_or_never_mount_is_refused(spec, words):
    assert words in in_a_lab(spec)


@pytest.mark.parametrize("path", ["/home/ana", "/home/ana/.ssh", "/home/jovyan/all"])
def test_a_data_volume_hides_no_home_or_mount_under_either_of_its_names(path):
    spec = pod(("/home/ana/all", NFS), env={"HOME": "/home/ana"})
    volumes = [{"name": "data", "size": "1Gi", "mount_path": path}]
    assert "clashes with" in in_a_lab(spec, volumes=volumes)


def test_a_data_volume_can_hold_the_working_folder():
    volumes = [{"name": "data", "size": "1Gi", "mount_path": "/project"}]
    mounted = in_a_lab(pod(env={"JUPYTERHUB_ROOT_DIR": "/project"}), volumes=volumes)
    assert mounted == {"/home/jovyan": "workspace", "/project": "data"}


def test_a_labs_volume_that_is_named_like_the_claim_of_the_homes_gets_nobodys_home():
    spec = pod(("/home/ana", ON_CEPH, "ana"), env={"HOME": "/home/ana"})
    mounted = in_a_lab(spec, volumes=[{"name": "on-ceph", "size": "1Gi", "mount_path": "/data"}])
    assert mounted["/home/ana"] == "workspace"


def test_a_lasting_home_stays_though_the_same_folder_is_at_the_workspaces_path():
    spec = pod(("/home/ana", NFS, "ana"), ("/home/jovyan", NFS, "ana"), env={"HOME": "/home/ana"})
    assert in_a_lab(spec) == {"/home/ana": "nfs/ana", "/home/jovyan": "workspace"}


def test_a_home_inside_a_static_claims_mount_is_kept():
    assert in_a_lab(pod(("/home", ON_NFS, "ana"))) == {
        "/home": "nfs/ana",
        "/home/jovyan": "nfs/ana/jovyan",
    }


def csi(driver, **attributes):
    return {"csi": {"driver": driver, "volumeAttributes": attributes}}


@pytest.mark.parametrize(
    ("volume", "export"),
    [
        (NFS, ("/export", False)),
        ({**NFS, "mountOptions": ["soft,ro"]}, ("/export", True)),
        (csi("nfs.csi.k8s.io", server="nas", share="/export", subDir="a"), ("/export/a", False)),
        (csi("filestore.csi.storage.gke.io", ip="nas", volume="homes"), ("/homes", False)),
        ({**NFS, "mountOptions": ["sec=krb5p"]}, None),
        (csi("efs.csi.aws.com"), None),
        ({"hostPath": {"path": "/export"}}, None),
    ],
)
def test_the_export_behind_a_volume_is_found(volume, export):
    expected = export and {"server": "nas", "path": export[0], "readOnly": export[1]}
    assert read_export(volume) == expected
