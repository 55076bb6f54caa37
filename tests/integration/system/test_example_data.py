"""What `labspawner sandbox --examples` adds."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from labspawner.sandbox.examples.filling import add_examples
from labspawner.sandbox.examples.story import GROUP
from tests.rig.waiting import eventually


def example_labs(hub):
    return {lab["name"]: lab for lab in hub.admin.get("labs?search=example-").body["items"]}


def nodes(hub):
    return hub.admin.get("lab-admin/capacity").body["nodes"]


@pytest.fixture
def fill(hub, tmp_path):
    def add():
        # In a thread of its own, since Playwright may own this one's event loop.
        with ThreadPoolExecutor(1) as pool:
            adding = add_examples(hub.url, hub.admin.token, tmp_path / "examples.json")
            return pool.submit(asyncio.run, adding).result()

    yield add
    for node in nodes(hub):
        if node["maintenance"]:
            hub.admin.delete(f"lab-admin/nodes/{node['name']}/maintenance")
    for name in example_labs(hub):
        hub.admin.delete(f"labs/{name}?confirm={name}").expect(202)
    hub.admin.delete(f"groups/{GROUP}")

    def held():
        holders = [each for node in nodes(hub) for each in node["holders"]]
        return [each for each in holders if (each["lab"] or "").startswith("example-")]

    eventually(lambda: not held(), held)


def test_examples_fill_the_hub_once_and_leave_a_users_own_lab_alone(hub, ben, fill, tmp_path):
    own = ben.create_lab("example-archive")

    progress = fill()

    assert list(progress.left_out) == ["the lab example-archive"]
    assert "Left out: the lab example-archive." in progress.summary()
    assert (own.roles(), own.read()["suspended"]) == ({ben.name: "owner"}, False)
    labs = example_labs(hub)
    assert (len(labs), len(labs["example-course"]["members"])) == (5, 44)
    ana = hub.user("ana")
    vision = ana.in_lab("example-vision")
    jobs = ana.get(f"{vision.path}/jobs").body["items"]
    states = Counter(job["state"] for job in jobs)
    assert states == {"succeeded": 7, "failed": 3, "cancelled": 2, "running": 3, "waiting": 4}
    assert set(vision.states().values()) == {"running", "stopped", "waiting"}
    vision.until_logged("pretrain", "Example step 1501")
    cards = [card for node in nodes(hub) for card in node["cards"] if "A100" in card["model"]]
    assert [len(card["holders"]) for card in cards] == [1] * 5
    assert sum(bool(node["maintenance"]) for node in nodes(hub)) == 1
    assert len(ana.get(f"{vision.path}/bookings").body["items"]) == 1
    assert labs["example-speech"]["spare"]["vram"] == 8192
    eventually(
        lambda: any(a["answer"] == "release" for each in ana.notices() for a in each["answers"]),
        ana.notices,
    )

    # As if it had been interrupted at its very end.
    progress.is_finished = False
    progress.save(tmp_path / "examples.json")
    again = fill()

    assert (again.taken, again.left_out) == (progress.taken, progress.left_out)
    assert len(hub.admin.get("labs/example-course/invitations").body["items"]) == 1
