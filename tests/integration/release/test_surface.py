"""Today's routes, settings, flags, pages and Python names still have all of each release's."""

import re

import pytest

from tests.integration.release.calls import call_breaks, command_breaks
from tests.integration.release.releases import RELEASES, ROOT, surface_of
from tests.integration.release.routes import api_breaks
from tests.integration.release.schemas import Comparison
from tests.rig.openapi import DOCUMENT

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)


@pytest.fixture(scope="module")
def today():
    return surface_of(ROOT)


def test_every_route_takes_and_answers_what_it_did(release):
    # It is a list only for a job that was submitted with one, which was refused before.
    widened = ".after: its type was ['string'] and is ['array', 'string']"
    assert [each for each in api_breaks(release.openapi, DOCUMENT) if widened not in each] == []


def test_every_setting_keeps_its_type_default_and_nested_keys(release, today):
    found = []
    for name, old in release.recorded("settings").items():
        if new := today["settings"].get(name):
            found += Comparison(old, new, is_input=True).breaks(old, new, name)
        else:
            found.append(f"{name}: it is gone")
    assert found == []


def test_every_command_takes_the_flags_that_it_did(release, today):
    assert command_breaks(release.recorded("commands"), today["commands"]) == [
        # Given twice, it used to drop the first without a word.
        "labspawner jobs submit --after: repeats was False and is True"
    ]


def test_every_page_keeps_its_address(release, today):
    def is_served(address):
        return any(re.fullmatch(pattern, address) for pattern in today["pages"])

    assert [each for each in release.recorded("pages") if not is_served(each)] == []


def test_every_python_function_can_be_called_as_it_was(release, today):
    assert call_breaks(release.recorded("python")["calls"], today["python"]["calls"]) == []


@pytest.mark.parametrize("part", ["bases", "entry_points"])
def test_the_spawner_keeps_its_base_and_the_package_its_entry_points(release, today, part):
    assert set(release.recorded("python")[part]) <= set(today["python"][part])
