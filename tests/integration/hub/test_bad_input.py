"""Bad input gets a 4xx that names the field, and loses nothing."""

import pytest

from tests.rig.browsing import signed_in
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.people import unique

BAD_OPTIONS = [
    ("cpu", {"cpu": -1}),
    ("cpu", {"cpu": 0}),
    ("cpu", {"cpu": float("nan")}),
    ("cpu", {"cpu": True}),
    ("cpu", {"cpu": 10**400}),
    ("cpu", {"cpu": "{username} %s <b>"}),
    ("memory", {"memory": 4}),
    ("memory", {"memory": "512m"}),
    ("memory", {"memory": "1,024"}),
    ("memory", {"memory": [1]}),
    ("memory", {"memory": 1e300}),
    ("gpus", {"gpus": 1.5}),
    ("gpus", {"gpus": "many"}),
    ("gpus", {"gpus": 10**12}),
    ("vram", {"gpus": 1, "vram": 12}),
    ("vram", {"gpus": 1, "vram": 0}),
    ("vram", {"gpus": 0, "vram": "4Gi"}),
    ("gpu_model", {"gpus": 1, "gpu_model": "\ud800"}),
    ("profile", {"profile": {"a": 1}}),
    ("profile", {"profile": "<script>{x}"}),
    ("image", {"image": "evil"}),
    ("image", {"profile": "custom", "image": ["small"]}),
    ("image--unlisted-choice", {"profile": "custom", "image--unlisted-choice": "untagged"}),
    ("image--unlisted-choice", {"profile": "custom", "image--unlisted-choice": "a:{userid}"}),
    ("workspace", {"workspace": "10Gi"}),
    ("workspace.size", {"workspace": {"size": "-1Gi"}}),
    ("workspace.path", {"workspace": {"path": "/"}}),
    ("volumes", {"volumes": "datasets"}),
    ("environment", {"environment": {"LD_PRELOAD": ""}}),
]


def test_bad_options_are_named_at_every_route_and_the_saved_ones_survive(hub, ana, lab):
    lab.run("work", cpu=2, memory="3Gi")
    lab.stop("work")
    log_before = len(hub.hub_log)
    for field, options in BAD_OPTIONS:
        answer = lab.launch("work", **options).refused(400, "invalid_option")
        assert answer.body["reasons"][0]["field"] == field
        assert answer.message.startswith(f"{field}: ")
        assert lab.check(name="work", **options).expect(400).message == answer.message
        assert (
            ana.hub_start("work", {"lab": lab.name, **options}).expect(400).message
            == answer.message
        )
    assert "Unhandled" not in hub.hub_log[log_before:]
    assert ana.server("work")["user_options"] == {"lab": lab.name, "cpu": 2, "memory": "3Gi"}
    ana.hub_start("work").expect(201, 202)
    lab.until_notebook("work", "running")
    assert (lab.used["cpu"], lab.used["memory"]) == (2, 3072)


def test_a_body_that_is_no_object_is_refused_by_every_route(ana, lab):
    bodies = [
        b"{",
        b"[1]",
        b'"text"',
        b"\xff\xfe\xfd",
        b"[" * 50_000,
        b"9" * 5000,
        b" " * 300_000 + b"{}",
    ]
    for body in bodies:
        for method, path in [
            ("POST", "labs"),
            ("PATCH", lab.path),
            ("POST", f"{lab.path}/notebooks"),
        ]:
            assert (
                ana.call(method, path, data=body)
                .refused(400, "invalid_option")
                .message.startswith("body: ")
            )
    ana.hub_start("", data=b"[1]").expect(400)
    lab.run("-")


@pytest.mark.parametrize(
    ("field", "body"),
    [
        ("name", {"name": 7}),
        ("name", {"name": "a" * 31}),
        ("name", {"name": "{lab}<img>"}),
        ("size", {"size": "XS"}),
        ("size", {"size": "S", "resources": {"cpu": 1, "memory": "1Gi", "disk": "1Gi"}}),
        ("resources.disk", {"resources": {"cpu": 1, "memory": "1Gi"}}),
        ("resources.gpu", {"resources": {"cpu": 1, "memory": "1Gi", "disk": "1Gi", "gpu": 1}}),
        ("anyway", {"anyway": "yes"}),
        ("sise", {"sise": "S"}),
    ],
)
def test_a_bad_lab_is_refused_by_field(ana, field, body):
    answer = ana.post("labs", {"name": unique("lab"), **body}).refused(400, "invalid_option")
    assert answer.body["reasons"][0]["field"] == field
    assert ana.get("labs").body["items"] == []


def test_a_bad_notebook_name_or_another_lab_in_the_body_is_refused(ana, lab):
    assert (
        lab.launch("My Notebook")
        .refused(400, "invalid_option")
        .message.endswith("Try my-notebook.")
    )
    for name in ("a/b", "a--b", ["a"], "{x}"):
        assert lab.launch(name).refused(400, "invalid_option").message.startswith("name: ")
    assert (
        lab.launch("work", lab="other").refused(400, "invalid_option").message.startswith("lab: ")
    )
    assert set(ana.servers()) <= {""}


def test_a_malformed_node_or_lab_affects_only_itself(hub, kube, ana, lab):
    odd = unique("odd")
    node = {
        "name": odd,
        "annotations": {"hami.io/node-nvidia-register": '[{"id": 1, "devmem": -5}]'},
    }
    kube.create("nodes", None, {"metadata": node})
    kube.apply_lab(
        odd,
        members=[{"user": ana.name, "role": "owner"}],
        ends="2099-01-01",
        defaults={"profile": [1], "volumes": [{"name": {}}, 3], "workspace": 7},
    )
    marks = {"labspawner.io/announced": "{"}
    kube.patch("labs", HUB_NAMESPACE, odd, {"metadata": {"annotations": marks}})
    try:
        ana.in_lab(odd).until("ready").launch("work").refused(400, "invalid_option")
        lab.run("work", gpus=1)
        for name, pages in (
            (ana.name, ["labs", "spawn", f"labs/{odd}?tab=settings"]),
            ("admin", ["admin/labs?tab=nodes"]),
        ):
            session = signed_in(hub, name)
            assert {session.get(f"{hub.url}/hub/{page}").status_code for page in pages} == {200}
    finally:
        kube.delete("nodes", None, odd)


@pytest.mark.parametrize(("number", "length"), [(2000, 8), (1000, 250)])
def test_too_many_members_are_refused_before_any_is_added(ana, lab, number, length):
    names = "\n".join(f"{each:x>{length}}" for each in range(number))
    answer = ana.post(f"{lab.path}/roster", {"text": names}).refused(409, "over_limit")
    assert ("Add a group instead." in answer.message, len(lab.roles())) == (True, 1)
