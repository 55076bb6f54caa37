"""Bad input gets a 4xx that names the field, and loses nothing."""

import pytest

from tests.rig.browsing import signed_in
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.people import unique
from tests.rig.waiting import in_seconds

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
NO_NUMBERS = [0, -1, 1e300, 10**400, float("nan"), float("inf"), True, "2", [1]]
NO_TIMES = [
    *("", "soon", "2030-02-30", "\ud800", "9" * 5000, 1893456000, ["2030-01-01"]),
    *("0001-01-01T00:00Z", "0001-01-01T00:00+23:59", "9999-12-31T23:59:59-23:59"),
    "2001-01-01T00:00",
]
BAD_BOOKINGS = [
    *(("gpus", {"gpus": each, "hours": 1}) for each in (*NO_NUMBERS, 1.5, None)),
    *(("hours", {"hours": each}) for each in NO_NUMBERS),
    *(("start", {"start": each, "hours": 1}) for each in (*NO_TIMES, "9999-12-31T23:59", None)),
    *(("end", {"end": each}) for each in (*NO_TIMES, "9999-12-31T23:59Z", "earliest")),
    *(("gpu_model", {"gpu_model": each, "hours": 1}) for each in (None, 7, "\ud800", ["A100"])),
    ("user", {"user": "admin", "hours": 1}),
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


@pytest.mark.usefixtures("no_bookings_left")
def test_a_bad_booking_is_refused_by_field_and_a_vast_one_for_its_hours(ana, lab):
    path, usual = f"{lab.path}/bookings", {"gpu_model": "A100", "start": in_seconds(86400)}
    for field, body in BAD_BOOKINGS:
        answer = ana.post(path, usual | body).refused(400, "invalid_option")
        assert answer.body["reasons"][0]["field"] == field, body
    for body in (
        {},
        {"hours": 1, "end": usual["start"]},
        {"start": "earliest", "end": "2099-01-01"},
    ):
        assert "hours" in ana.post(path, usual | body).refused(400, "invalid_option").message
    assert ana.get(path).body["items"] == []

    # With no zone, it is in UTC. Its cards are then taken, so that later starts are tried.
    naive = usual["start"][:19]
    booking = ana.post(path, usual | {"start": naive, "gpus": 5, "hours": 1}).expect(201).body
    assert booking["start"] == f"{naive}Z"
    assert "over_limit" in ana.post(path, usual | {"hours": 100_000}).expect(409).codes

    timeline = f"{lab.path}/booking-timeline"
    for query in ("days=0", "days=32", "days=nan", f"days={'9' * 5000}", "start=soon", "start=%ff"):
        ana.get(f"{timeline}?{query}").refused(400, "invalid_option")
    for start in ("0001-01-01", "9999-12-31T23:59"):
        assert ana.get(f"{timeline}?start={start}").expect(200).body["items"]


def test_a_bad_change_of_a_job_is_refused_by_field_and_changes_nothing(ana, lab):
    job = lab.submit("late", "pass", minutes=1, not_before="2099-01-01").expect(202).body
    path = f"{lab.path}/jobs/late"
    for field, value in [
        *(("minutes", each) for each in NO_NUMBERS),
        *(("spare", each) for each in (1, "true", [True], float("nan"))),
        ("gpus", 1),
    ]:
        answer = ana.patch(path, {field: value}).refused(400, "invalid_option")
        assert answer.body["reasons"][0]["field"] == field, value
    for body in ({}, {"spare": None}, {"spare": True, "minutes": 5}):
        assert "minutes or spare" in ana.patch(path, body).refused(400, "invalid_option").message
    assert [lab.job("late")[key] for key in ("minutes", "spare")] == [job["minutes"], False]
    ana.delete(path).expect(202)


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
            ("POST", f"{lab.path}/bookings"),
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
