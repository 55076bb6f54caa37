"""Amounts, times and errors, as people read them."""

import json
from datetime import UTC, datetime

import pytest

from labspawner.core.base.amounts import parse_amount
from labspawner.core.base.refusals import Refusal, bad_field
from labspawner.core.base.resources import GIB, MIB, Resource, Resources
from labspawner.core.base.text import ENGLISH, _, from_stored, moment, to_stored
from labspawner.core.model.field_labels import labelled
from labspawner.core.model.options import read_options
from labspawner.core.model.usage import UNKNOWN, Usage
from labspawner.core.model.wording import explain
from labspawner.hub.web.gauges import chips, gauge, used_of
from labspawner.locales import in_zone, languages

UNTIL = _("Until {time}.", time=moment(datetime(2027, 1, 1, 1, 30, 59, tzinfo=UTC)))


@pytest.mark.parametrize(
    ("language", "zone", "words"),
    [
        ("en", "America/Santiago", "Until 31 Dec 2026, 22:30."),
        ("es", "Europe/Madrid", "Hasta el 1 ene 2027, 02:30."),
        *(
            ("en", unknown, "Until 2027-01-01 01:30 UTC.")
            for unknown in ("", "Mars/Olympus", "../../etc/passwd", "America", "\0", "zone.tab")
        ),
    ],
)
def test_a_time_is_in_the_readers_zone_or_else_says_utc(language, zone, words):
    assert in_zone(languages()[language], zone).say(UNTIL) == words


def test_a_time_is_stored_as_released_and_is_still_local_afterwards():
    stored = json.loads(json.dumps(to_stored(UNTIL)))
    assert stored["values"] == {"time": "2027-01-01 01:30 UTC"}
    assert from_stored(stored) == UNTIL


def test_the_last_day_of_the_calendar_can_be_read_east_of_utc():
    never = moment(datetime(9999, 12, 31, 23, 59, tzinfo=UTC))
    assert in_zone(ENGLISH, "Asia/Tokyo").say(never) == "9999-12-31 23:59 UTC"


@pytest.mark.parametrize("size", [0, 64 * MIB, 1100 * MIB, 1280 * MIB, 4 * GIB, 4096 * GIB])
def test_a_size_in_an_input_box_reads_back_exactly(size):
    assert parse_amount(Resource.DISK, Resource.DISK.typed(size)) == size


def test_only_a_labs_vram_reads_in_mib():
    used, budget = Resources(1500, GIB // 2, 8 * GIB, 0), Resources(4000, 16 * GIB, 12 * GIB, GIB)
    readings = [languages()["es"].say(each.reading) for each in chips(used, budget, True)]
    assert readings == ["1,5 / 4", "0,5 / 16 GiB", "8192 / 12288 MiB", "0 / 1 GiB"]
    assert ENGLISH.say(gauge(Resource.VRAM, 8 * GIB, 80 * GIB).reading) == "8 / 80 GiB"


def test_use_that_is_not_measured_is_left_out():
    reserved = Resources(2000, 4 * GIB, 8 * GIB)
    assert used_of(reserved, UNKNOWN) is None
    assert str(used_of(reserved, Usage(memory=GIB))) == "Really used: 1 GiB of memory"


@pytest.mark.parametrize(
    ("key", "start"),
    [
        ("memory", "Memory: "),
        ("resources.vram", "VRAM: "),
        ("volumes.0.name", "Data volumes: "),
        ("body", ""),
        ("colour", "“colour”: "),
    ],
)
def test_people_read_a_fields_label_where_programs_read_its_key(key, start):
    text = explain(Refusal([bad_field(key, _("It is required."))]))
    assert str(text) == f"{key}: It is required."
    assert str(labelled(from_stored(to_stored(text)))) == f"{start}It is required."


@pytest.mark.parametrize(
    ("given", "advice"),
    [("4", "Did you mean 4 GiB?"), ("512m", "Did you mean 512 MiB?"), ("x", "4 GiB or 512 MiB.")],
)
def test_a_pages_advice_spells_a_size_as_the_page_does(given, advice):
    with pytest.raises(Refusal) as refused:
        read_options({"memory": given}, {})
    assert str(labelled(explain(refused.value))).endswith(advice)
