"""What a roster changed or would change, and how its file was read."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from labspawner.core.base.text import Text, _, ngettext, quoted, some_of
from labspawner.core.model.events import Action
from labspawner.core.model.labs import ROLE_NAMES
from labspawner.roster.files import Reading

_MOST_IN_A_NOTE = 20


@dataclass(frozen=True)
class Change:
    lab: str
    text: Text
    action: Action
    details: Mapping[str, Any]
    takes_away: bool = False
    """Whether it removes someone, or demotes an owner."""


def digest_of(changes: Iterable[Change]) -> str:
    return sha256(
        repr([(each.lab, str(each.text), each.details) for each in changes]).encode(
            errors="replace"
        )
    ).hexdigest()


@dataclass(frozen=True)
class RosterReport:
    reading: Reading
    changes: list[Change]
    is_applied: bool
    unchanged: list[str]
    """Those listed who are members already, as listed."""
    unknown_users: list[str]
    empty_groups: list[str]
    has_unread_text: bool

    @property
    def summary(self) -> Text:
        if not (count := len(self.changes)):
            return _("Nothing needs to change.")
        if self.is_applied:
            return ngettext("{count} change was made.", "{count} changes were made.", count)
        return ngettext("{count} change would be made.", "{count} changes would be made.", count)

    def notes(self) -> Iterator[Text]:
        """Whatever was decided for the reader, and what they should look at."""
        if self.has_unread_text:
            yield _("Only the file was read, and not the text that came with it.")
        if chosen := self.reading.chosen:
            yield _("The user names are from {choice}.", choice=chosen.label)
        for given, role in self.reading.roles.items():
            yield _("{given} is the role {role}.", given=quoted(given), role=ROLE_NAMES[role])
        skipped = self.reading.skipped
        for number, cells in skipped[:_MOST_IN_A_NOTE]:
            text = quoted(", ".join(filter(None, cells)))
            yield _(
                "Row {number} has no user name, and is skipped: {text}", number=number, text=text
            )
        if rest := [str(number) for number, _cells in skipped[_MOST_IN_A_NOTE:]]:
            yield _(
                "These rows are skipped too: {numbers}.", numbers=some_of(rest, _MOST_IN_A_NOTE)
            )
        if self.unknown_users:
            yield ngettext(
                "{count} name matches no user, though someone may yet sign in with it: {names}.",
                "{count} names match no user, though people may yet sign in with them: {names}.",
                len(self.unknown_users),
                names=some_of(self.unknown_users, _MOST_IN_A_NOTE),
            )
        if self.empty_groups:
            yield _(
                "These groups have nobody in them: {names}.",
                names=some_of(self.empty_groups, _MOST_IN_A_NOTE),
            )
