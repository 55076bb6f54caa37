"""A table's rows as its address asks for them: searched, filtered, sorted and paged."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

Row = TypeVar("Row")

PAGE_SIZE = 50


def page_number(query: Mapping[str, str]) -> int:
    page = query.get("page", "")
    return max(1, int(page)) if page.isdecimal() and len(page) < 7 else 1


def link(query: Mapping[str, str], **changes: object) -> str:
    """The same address with some parameters changed. Any change but the page goes to the first."""
    changed = {**query, "page": None, **changes}
    return "?" + urlencode({key: value for key, value in changed.items() if value})


def pager(query: Mapping[str, str], page: int, has_more: bool) -> dict[str, str | None]:
    return {
        "previous": link(query, page=page - 1) if page > 1 else None,
        "next": link(query, page=page + 1) if has_more else None,
    }


@dataclass(frozen=True)
class Table(Generic[Row]):
    """One page of a table. `counts` has each filter's rows among those that the search found."""

    query: Mapping[str, str]
    rows: list[Row]
    counts: dict[str, int]
    total: int
    matching: int
    page: int

    @property
    def first(self) -> int:
        return (self.page - 1) * PAGE_SIZE + 1

    @property
    def pager(self) -> dict[str, str | None]:
        return pager(self.query, self.page, self.page * PAGE_SIZE < self.matching)

    def link(self, **changes: object) -> str:
        return link(self.query, **changes)

    def direction(self, column: str) -> str | None:
        """How it is sorted by this column, in the words of `aria-sort`."""
        return {column: "ascending", f"-{column}": "descending"}.get(self.query.get("sort", ""))

    def sorting_link(self, column: str) -> str:
        """Each click goes on from ascending to descending to the usual order."""
        following = {None: column, "ascending": f"-{column}", "descending": None}
        return self.link(sort=following[self.direction(column)])


def table(
    rows: Sequence[Row],
    query: Mapping[str, str],
    *,
    sorts: Mapping[str, Callable[[Row], Any]],
    words: Callable[[Row], Iterable[str]] | None = None,
    kind: Callable[[Row], str] = lambda _row: "",
    kinds: Iterable[str] = (),
) -> Table[Row]:
    """The page that `query` names, of rows that are in their usual order.

    Each word of its `search` must be part of a row's `words`, and its `show` is one of the `kinds`.
    """
    found = list(rows)
    if words and (terms := query.get("search", "").casefold().split()):
        texts = (" ".join(words(row)).casefold() for row in rows)
        found = [row for row, text in zip(rows, texts, strict=True) if _has_all(text, terms)]
    of_rows, shown = list(map(kind, found)), query.get("show")
    counted = Counter(of_rows)
    counts = {each: counted[each] for each in kinds if counted[each] or each == shown}
    if shown in counts:
        found = [row for row, each in zip(found, of_rows, strict=True) if each == shown]
    sort = query.get("sort", "")
    if key := sorts.get(sort.removeprefix("-")):
        found.sort(key=key, reverse=sort.startswith("-"))
    # A page that has emptied, as after "Cancel" on all of it, gives way to the last.
    page = min(page_number(query), max(1, -(-len(found) // PAGE_SIZE)))
    on_page = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return Table(query, on_page, counts, len(rows), len(found), page)


def _has_all(text: str, terms: list[str]) -> bool:
    return all(term in text for term in terms)
