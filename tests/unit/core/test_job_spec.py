"""Arrays, cron lines, and the size that a run suggests."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import CORE, GIB, MIB, Resource
from labspawner.core.model.arrays import as_ranges, read_array
from labspawner.core.model.cron import Cron
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.measures import Measures, suggested_size
from labspawner.core.model.wording import explain


@pytest.mark.parametrize(
    ("written", "indices", "limit"),
    [
        ("0-3", [0, 1, 2, 3], None),
        ("7", [7], None),
        ("5-6,1,3,5%2", [1, 3, 5, 6], 2),
        ("0-15:4%0", [0, 4, 8, 12], None),
    ],
)
def test_an_array_is_read_as_slurm_writes_it(written, indices, limit):
    array = read_array(written)
    assert (list(array.indices), array.limit) == (indices, limit)
    assert (array.position_of(indices[-1]), array.position_of(99)) == (len(indices) - 1, None)


@pytest.mark.parametrize("written", ["", "3-1", "0-4:0", "1,", "-1", "0-3%", "٣", "0-10000", "1\n"])
def test_any_other_array_is_refused(written):
    with pytest.raises(BadInput):
        read_array(written)


@given(st.sets(st.integers(0, 60), min_size=1))
def test_ranges_read_back(indices):
    assert list(read_array(as_ranges(sorted(indices))).indices) == sorted(indices)


def runs(line, start, count, zone="UTC"):
    moment, found = datetime.fromisoformat(start).replace(tzinfo=UTC), []
    for _each in range(count):
        moment = Cron.read(line).next_after(moment, zone)
        found.append(f"{moment:%m-%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("line", "times"),
    [
        ("*/20 9 * * *", ["01-01 09:00", "01-01 09:20", "01-01 09:40"]),
        ("30 2 * * FRI-sun", ["01-04 02:30", "01-05 02:30", "01-06 02:30"]),
        ("0 0 3 * 7", ["01-03 00:00", "01-06 00:00", "01-13 00:00"]),
        ("0 0 */2 * sun", ["01-13 00:00", "01-27 00:00", "02-03 00:00"]),
        ("0 12 29 feb *", ["02-29 12:00"] * 3),
        ("@monthly", ["02-01 00:00", "03-01 00:00", "04-01 00:00"]),
    ],
)
def test_a_cron_line_means_what_it_does_to_cron(line, times):
    assert runs(line, "2030-01-01", 3) == times


def test_a_change_of_the_clocks_neither_doubles_nor_drops_a_run():
    zone = "Europe/Madrid"
    assert runs("30 2 * * *", "2030-10-26", 3, zone) == [
        "10-26 00:30",
        "10-27 00:30",
        "10-28 01:30",
    ]
    assert runs("30 2 * * *", "2030-10-27T01:10", 1, zone) == ["10-28 01:30"]
    assert runs("30 2,3 * * *", "2030-03-31", 2, zone) == ["03-31 01:30", "04-01 00:30"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"schedule": "* * * *"}, "is not a cron line"),
        ({"schedule": "60 * * * *"}, "is not a cron line"),
        ({"schedule": "*/0 * * * *"}, "is not a cron line"),
        ({"schedule": "0 0 30 2 *"}, "never comes"),
        ({"schedule": "@daily", "timezone": "Mars"}, "is not a time zone"),
        ({"schedule": "@daily", "after": "first"}, "the first job of the chain"),
        ({"timezone": "UTC"}, "is for a schedule"),
        ({"parameters": {"a": 1}}, "Only a notebook file"),
        ({"command": None, "notebook": "a.ipynb", "parameters": {"a;b": 1}}, "variable's name"),
        ({"after": ["one", 2]}, "cannot be used"),
    ],
)
def test_what_makes_no_sense_is_told(keys, words):
    with pytest.raises(Refusal) as refused:
        read(JobSpec, {"command": ["true"], **keys})
    assert words in str(explain(refused.value))


def test_a_schedule_begins_no_earlier_than_not_before():
    now = datetime(2030, 1, 1, tzinfo=UTC)
    spec = JobSpec(command=["true"], schedule="@daily", not_before="2030-01-05")
    assert spec.due_after(now) == now + timedelta(days=4)
    assert JobSpec(command=["true"], schedule="@yearly", not_before="9999-12-31").due_after(now)


@pytest.mark.parametrize(
    ("used", "size"),
    [
        ({}, {}),
        ({"mean_cpu": 3 * CORE, "peak_memory": 10 * GIB, "peak_vram": 30 * GIB}, {}),
        (
            {"mean_cpu": 900, "peak_memory": 100 * MIB, "peak_vram": 10 * GIB},
            {Resource.CPU: 1500, Resource.MEMORY: 512 * MIB, Resource.VRAM: 7 * GIB},
        ),
        ({"peak_vram": 0, "gpu_percent": 0}, {Resource.VRAM: 0}),
    ],
)
def test_a_size_is_suggested_only_from_what_was_measured(used, size):
    measures = Measures(4 * CORE, 16 * GIB, 2, 48 * GIB, **used)
    assert suggested_size(measures, CORE // 2, ran_out_of_memory=False) == size
    assert suggested_size(measures, CORE, ran_out_of_memory=True) == {Resource.MEMORY: 32 * GIB}
