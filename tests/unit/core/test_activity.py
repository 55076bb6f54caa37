"""Each event's line, with the details that are stored now and with those of earlier releases."""

from datetime import UTC, datetime

import pytest

from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import _
from labspawner.core.model.activity import describe
from labspawner.core.model.events import Action, Event, problem_details
from labspawner.hub.web.action_names import EVERYWHERE

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LATER = "2030-02-01T10:00:00Z"
FULL = problem_details(Problem("lab_full", _("It is full."), "a log with a token"))
SMALL = {"cpu": 2, "memory": 4096, "vram": 0, "disk": 10240}
GPU = {"cpu": 0.5, "memory": 512, "vram": 24576, "disk": 0, "gpus": 2, "model": "L4"}
HIS = {"user": "ben", "name": "work"}
HIS_FILES = {"user": "ben", "name": "work-workspace", "disk": 20480}


@pytest.mark.parametrize(
    ("action", "details", "line"),
    [
        (
            Action.LAB_CREATED,
            {"size": None, "user": "ben", **SMALL},
            "ana created the lab at size Custom. It got 2 CPUs, 4 GiB of memory and 10 GiB of "
            "disk. Its owner is ben.",
        ),
        (
            Action.LAB_RESIZED,
            {"size": "L", "cpu": 8, "earlier": {"size": "S", "cpu": 1}},
            "ana resized the lab to size L. It got 8 CPUs. Before, it had size S (1 CPU).",
        ),
        (
            Action.LAB_MOVED,
            {"name": "bio", "earlier": {"tenant": "math"}},
            "ana moved the lab to tenant bio. Before, it was in tenant math.",
        ),
        (Action.LAB_SUSPENDED, {"reason": "{x} %s"}, "ana suspended the lab. Reason: {x} %s"),
        (Action.LAB_SUSPENDED, {"reason": None}, "ana suspended the lab."),
        (Action.LAB_END_SET, {"ends": None}, "ana changed when the lab ends. It now has no end."),
        (
            Action.DEFAULTS_SET,
            {"options": {"profile": "torch", "gpus": 1, "volumes": [{"name": "data"}]}},
            "ana changed the launch defaults. They include the environment torch, 1 GPU and the "
            "volume data.",
        ),
        (
            Action.DEFAULTS_SET,
            {"defaults": None},
            "ana changed the launch defaults. There are none now.",
        ),
        *(
            (
                Action.MEMBER_LIMIT_SET,
                {key: {"cpu": "1.5", "vram": "0Gi", "running": 2}},
                "ana changed the limit for each member. Each can have 1.5 CPUs, 0 GiB of VRAM and "
                "2 notebooks or jobs.",
            )
            for key in ("limit", "memberLimit")
        ),
        (
            Action.BOOST_GRANTED,
            {"ends": LATER, "priority": 5, "resources": {"cpu": "8", "vram": "48Gi"}},
            "ana granted the lab a boost. Until 2030-02-01 10:00 UTC. It has at least 8 CPUs and "
            "48 GiB of VRAM. Its priority in the waitlist is 5 higher.",
        ),
        (
            Action.MEMBER_SET,
            {"group": "staff", "role": "editor", "earlier": {"role": "viewer"}},
            "ana gave the group staff the role editor. Before, the role was viewer.",
        ),
        (
            Action.MAINTENANCE_BEGAN,
            {"name": "gpu-1", "deadline": LATER, "reason": "New fans"},
            "ana put the node gpu-1 into maintenance. Work on it stops at 2030-02-01 10:00 UTC. "
            "Reason: New fans",
        ),
        (
            Action.VOLUME_GROWN,
            {**HIS_FILES, "earlier": {"disk": 10240}},
            "ana grew the volume work-workspace to 20 GiB. It was ben's workspace. Before, it had "
            "10 GiB.",
        ),
        (
            Action.VOLUME_DELETED,
            {**HIS_FILES, "user": None, "former_user": "eli"},
            "ana deleted the volume work-workspace. It was eli's workspace. It had 20 GiB.",
        ),
        (
            Action.VOLUME_DELETED,
            {"name": "data", "user": None, "disk": 1024},
            "ana deleted the volume data. It had 1 GiB.",
        ),
        (
            Action.WORKSPACE_MOVED,
            {**HIS, "volume": "a-1", "earlier": {"user": "eli", "name": "a-workspace"}},
            "ana attached a-1 to ben's notebook work. Before, it was eli's a-workspace.",
        ),
        (
            Action.JOB_STARTED,
            HIS | GPU,
            "ben's job work started. It got 0.5 CPUs, 512 MiB of memory and 24 GiB of VRAM on "
            "2 GPUs (L4).",
        ),
        (Action.JOB_STARTED, HIS, "ben's job work started."),
        (
            Action.LAUNCHED,
            {**HIS, "cpu": 1, "memory": 2048, "vram": 4096, "disk": 0},
            "ana launched ben's notebook work. It got 1 CPU, 2 GiB of memory and 4 GiB of VRAM.",
        ),
        (
            Action.WAIT_BEGAN,
            {**HIS, **FULL, "cpu": 2},
            "ben joined the waitlist with work. It is full. It asked for 2 CPUs.",
        ),
        (
            Action.WAIT_ENDED,
            {**HIS, "seconds": 12000, "model": ""},
            "ben's turn came for work. It waited 3 h 20 min.",
        ),
    ],
)
def test_a_line_has_its_reason_its_amounts_and_whose_it_was(action, details, line):
    assert str(describe(Event(NOW, action, "ana", "vision", "id", details))) == line


@pytest.mark.parametrize(
    ("details", "request_"),
    [
        ({"subject": "notebook", **HIS, "cpu": 8}, "for ben's notebook work. It asked for 8 CPUs."),
        ({"subject": "notebook", "user": "ana", "name": ""}, "for ana's notebook default."),
        ({"subject": "job", **HIS}, "for ben's job work."),
        ({"subject": "data", "name": "d", "disk": 1024}, "for a new volume d, of 1 GiB."),
        ({"subject": "data", "name": "d"}, "for the volume d."),
        (
            {"subject": "workspace", **HIS_FILES, "earlier": {"disk": 1024}},
            "to grow the volume work-workspace from 1 GiB to 20 GiB. It was ben's workspace.",
        ),
        ({"subject": "lab", "size": "XL"}, "for a new lab, of size XL."),
        (
            {"subject": "lab", "size": None, "cpu": 1, "earlier": {"size": "M"}},
            "to resize the lab from size M to 1 CPU.",
        ),
        ({"subject": "lab"}, "to resize the lab."),
    ],
)
def test_a_refusal_says_what_was_refused_and_for_whom(details, request_):
    line = describe(Event(NOW, Action.REFUSED, "ana", "vision", "id", details | FULL))
    assert str(line) == f"ana was refused. It is full. The request was {request_}"


def test_a_problems_log_is_not_stored():
    assert "token" not in str(FULL)


def test_the_audit_can_be_filtered_by_every_action():
    assert sorted(action for _heading, names in EVERYWHERE for action in names) == sorted(Action)


@pytest.mark.parametrize("key", ["cpu", "memory", "disk", "gpus", "model", "volumes"])
def test_an_environments_own_choice_is_not_taken_for_a_launch_option_of_its_name(key):
    options = {"profile": "torch", "gpus": 1, key: "large"}
    event = Event(NOW, Action.DEFAULTS_SET, "ana", "vision", None, {"options": options})
    line = str(describe(event))
    assert ("the environment torch" in line, "large" in line) == (True, False)
