import pytest

from labspawner.hub.web.tables import table

ROWS = [(f"Job-{number:03}", "ana" if number % 2 else "ben", number) for number in range(120)]


def view(**query):
    return table(
        ROWS,
        query,
        sorts={"user": lambda row: row[1], "number": lambda row: row[2]},
        words=lambda row: row[:2],
        kind=lambda row: "failed" if row[2] % 10 == 0 else "waiting",
        kinds=("running", "waiting", "failed"),
    )


def numbers(found):
    return [row[2] for row in found.rows]


def test_a_search_needs_every_word_in_any_case_and_the_filters_count_what_it_found():
    found = view(search="BEN job-01")
    assert numbers(found) == [10, 12, 14, 16, 18]
    assert (found.counts, found.total) == ({"waiting": 4, "failed": 1}, 120)


def test_a_filter_leaves_the_other_filters_counts_and_stays_offered_when_empty():
    assert view(show="failed").counts == {"waiting": 108, "failed": 12}
    assert numbers(view(show="failed"))[:2] == [0, 10]
    empty = view(show="running")
    assert (empty.rows, empty.counts["running"]) == ([], 0)


def test_all_rows_are_sorted_before_they_are_paged_and_ties_keep_the_usual_order():
    assert numbers(view(sort="-number", page="3")) == list(range(19, -1, -1))
    assert numbers(view(sort="-user"))[:3] == [0, 2, 4]


@pytest.mark.parametrize(
    "query", [{"sort": "nothing"}, {"show": "nothing"}, {"page": "0"}, {"page": "9" * 5000}]
)
def test_what_cannot_be_read_gives_the_usual_view(query):
    assert numbers(view(**query)) == list(range(50))


def test_a_page_beyond_the_end_gives_the_last():
    last = view(page="7")
    assert (last.first, last.pager) == (101, {"previous": "?page=2", "next": None})


def test_links_keep_the_view_and_go_back_to_the_first_page():
    sorted_up = view(tab="jobs", search="a&b", sort="user", page="2")
    assert sorted_up.sorting_link("user") == "?tab=jobs&search=a%26b&sort=-user"
    assert view(sort="-user").sorting_link("user") == "?"
