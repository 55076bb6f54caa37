"""What a roster says that it will do, and what keeps it from doing something else."""

import base64

import pytest

from labspawner.core.base.refusals import Refusal
from labspawner.operations.labs.roster import Rosters
from labspawner.operations.labs.roster_report import digest_of
from tests.controllers.rig import ANA, hub_with_a_lab
from tests.unit.builders import words


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab()
    await apply(hub, "user,role\nben,launcher\ncarla,launcher\ndana,owner")
    return hub


async def apply(hub, text, **body):
    return await hub.parts.get(Rosters).apply(ANA, {"text": text, **body}, "vision")


async def test_a_dry_run_tells_who_is_unknown_unchanged_removed_and_demoted(hub):
    hub.groups["ben"] = set()
    text = "user,group,role\nben,,Student\ndana,,TA\nnobody\n,tutors"
    report = await apply(hub, text, prune=True, dry_run=True)
    assert [str(each.text) for each in report.changes if each.takes_away] == [
        "Give dana the role editor in place of owner",
        "Remove carla",
    ]
    assert (report.unchanged, report.empty_groups) == (["ben"], ["tutors"])
    assert "nobody" in report.unknown_users
    assert "ben" not in report.unknown_users
    assert "“TA” is the role editor." in map(str, report.notes())
    assert "carla" in hub.lab.users


async def test_other_changes_than_those_shown_are_not_made(hub):
    shown = digest_of((await apply(hub, "ben", prune=True, dry_run=True)).changes)
    await apply(hub, "erik")
    with pytest.raises(Refusal) as refused:
        await apply(hub, "ben", prune=True, digest=shown)
    assert "no longer those that were shown" in words(refused.value)
    assert {"carla", "erik"} <= hub.lab.users.keys()

    shown = digest_of((await apply(hub, "ben", prune=True, dry_run=True)).changes)
    await apply(hub, "ben", prune=True, digest=shown)
    assert hub.lab.users.keys() == {"ana", "ben", "dana"}


@pytest.mark.parametrize(
    ("text", "meant"),
    [("Username,Kennung\nn5001,ben\nn5002,carla", "Kennung"), ("ben\nuser\ncarla", "none")],
)
async def test_pruning_by_a_column_that_misses_the_members_is_asked_about(hub, text, meant):
    with pytest.raises(Refusal) as refused:
        await apply(hub, text, prune=True)
    first, second = (fix.options["column"] for fix in refused.value.fixes)
    assert second == meant
    await apply(hub, text, prune=True, column=meant)
    assert {"ben", "carla"} <= hub.lab.users.keys()
    await apply(hub, text, prune=True, column=first)
    assert "ben" not in hub.lab.users


async def test_text_that_comes_with_a_file_is_said_to_be_unread(hub):
    report = await apply(hub, "erik", file=base64.b64encode(b"fay").decode())
    assert str(next(report.notes())).startswith("Only the file was read")
    assert {"erik", "fay"} & hub.lab.users.keys() == {"fay"}
