"""Passing a command's output on with its secrets hidden."""

import os
from collections.abc import Iterable

MASK = b"***"
# Shorter lines of a key file, such as "}", are in any log.
_SHORTEST_LINE = 8


class Masker:
    """Hides values in a stream, also where one is split between two reads."""

    def __init__(self, values: "Iterable[str]") -> None:
        whole = [os.fsencode(each).strip() for each in values]
        lines = [line.strip() for each in whole for line in each.splitlines()]
        hidden = {*filter(None, whole), *(each for each in lines if len(each) >= _SHORTEST_LINE)}
        self._hidden = sorted(hidden, key=len, reverse=True)
        self._held = b""

    def feed(self, piece: bytes) -> bytes:
        """What can be printed by now. What may be the start of a value waits for the next piece."""
        text = self._held + piece
        end = min((self._start_of_part(text, value) for value in self._hidden), default=len(text))
        # Nor may it be cut inside a whole value.
        spans = self._spans(text)
        end = next((start for start, stop in spans if start < end < stop), end)
        self._held = text[end:]
        return self._masked(text[:end], [span for span in spans if span[1] <= end])

    def finish(self) -> bytes:
        text, self._held = self._held, b""
        return self._masked(text, self._spans(text))

    def _start_of_part(self, text: bytes, value: bytes) -> int:
        """Where the text ends in a beginning of the value, or else its length."""
        at = text.find(value[:1], max(0, len(text) - len(value) + 1))
        while at >= 0 and not value.startswith(text[at:]):
            at = text.find(value[:1], at + 1)
        return at if at >= 0 else len(text)

    def _spans(self, text: bytes) -> "list[tuple[int, int]]":
        """Where the values are, in order, with those that overlap joined."""
        found = []
        for value in self._hidden:
            at = text.find(value)
            while at >= 0:
                found.append((at, at + len(value)))
                at = text.find(value, at + len(value))
        spans: list[tuple[int, int]] = []
        for start, stop in sorted(found):
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(stop, spans[-1][1])
            else:
                spans.append((start, stop))
        return spans

    def _masked(self, text: bytes, spans: "list[tuple[int, int]]") -> bytes:
        starts = [0, *(stop for _start, stop in spans)]
        stops = [*(start for start, _stop in spans), len(text)]
        return MASK.join(text[start:stop] for start, stop in zip(starts, stops))
