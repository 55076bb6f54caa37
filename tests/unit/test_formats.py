"""What version 1 of each format stores, as docs/formats.md has it. Never edit these samples."""

from datetime import UTC, datetime

from labspawner.cluster.objects.labs import mirrored_spec, read_lab
from labspawner.cluster.objects.volumes import read_volume
from labspawner.core.model.policy import DEFAULT_SIZES, Policy
from labspawner.hub.spawner.saved_state import Placement, Run, SavedState

LAB_MIRROR = """{"apiVersion": "labspawner.io/v1", "spec": {
  "tenant": "physics", "size": "Old", "suspended": true, "suspensionReason": "Unpaid",
  "resources": {"cpu": "4", "memory": "16Gi", "vram": "12Gi", "disk": "50Gi"},
  "members": [{"user": "ana", "role": "owner"}, {"group": "class", "role": "launcher"}]}}"""

WORKSPACE = {
    "metadata": {
        "name": "work-workspace-0123456789",
        "namespace": "hub-lab-vision",
        "uid": "1",
        "labels": {"labspawner.io/format": "1", "labspawner.io/kind": "workspace"},
        "annotations": {
            "labspawner.io/user": "ana",
            "labspawner.io/notebook": "work",
            "labspawner.io/left-at": "2026-03-01T00:00:00+00:00",
        },
    },
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}},
}

SPAWNER_STATE = {
    "version": 1,
    "placement": {"lab": "vision", "lab_id": "1", "namespace": "hub-lab-vision"},
    "run": {"launch": "2", "pod": "jupyter-ana--work"},
    "options": {"lab": "vision", "gpus": 1},
    "problem": {
        "code": "stopped_by_other",
        "text": {"message": "{user} stopped it.", "values": {"user": "ben"}, "plural": None},
        "details": "",
    },
    "shared_with": [3],
}


def test_a_lab_is_restored_from_its_namespace():
    spec = mirrored_spec({"metadata": {"annotations": {"labspawner.io/lab-spec": LAB_MIRROR}}})
    lab = read_lab(
        {"metadata": {"name": "vision"}, "spec": spec},
        Policy(),
        "hub-lab-vision",
        datetime.now(UTC),
    )
    assert (lab.tenant, lab.size, lab.budget) == ("physics", "Old", DEFAULT_SIZES["M"])
    assert (lab.users, lab.groups) == ({"ana": "owner"}, {"class": "launcher"})
    assert (lab.suspended, lab.suspension_reason) == (True, "Unpaid")


def test_a_workspace_is_found_by_its_marks():
    volume = read_volume(WORKSPACE)
    assert (volume.user, volume.label, volume.size) == ("ana", "work-workspace", 10 * 2**30)
    assert volume.left_at == datetime(2026, 3, 1, tzinfo=UTC)


def test_spawner_state_opens_and_is_saved_whole():
    saved = SavedState.read({"labspawner": SPAWNER_STATE})
    assert saved.placement == Placement("vision", "1", "hub-lab-vision")
    assert (saved.run, str(saved.problem.text)) == (
        Run("2", "jupyter-ana--work"),
        "ben stopped it.",
    )
    assert saved.to_json().items() >= SPAWNER_STATE.items()
