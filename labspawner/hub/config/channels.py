"""Sending notices by mail and chat, through Apprise."""

import logging
from collections.abc import Callable, Sequence
from urllib.parse import quote

from labspawner.core.base.text import Language, _
from labspawner.history.notices import Notice


def deliverer(templates: Sequence[str], language: Language) -> Callable[[Notice], bool]:
    """A function that sends a notice to these addresses, and returns whether that worked.

    Raises ImportError without Apprise, and ValueError for an address that it cannot use.
    """
    import apprise

    # Its warnings repeat addresses, which hold tokens.
    logging.getLogger("apprise").setLevel(logging.CRITICAL)

    def addresses(user: str) -> list[str]:
        return [template.replace("{user}", quote(user, safe="")) for template in templates]

    def deliver(notice: Notice) -> bool:
        # Mail and chat split an address at these, and so would send it to someone else as well.
        if any(char.isspace() or char in ",;<>[]" for char in notice.recipient):
            return False
        channels = [apprise.Apprise.instantiate(address) for address in addresses(notice.recipient)]
        title = language.say(
            _("Lab {lab}: a notice for {user}", lab=notice.lab or "-", user=notice.recipient)
        )
        sender = apprise.Apprise([each for each in channels if each])
        return bool(sender.notify(language.say(notice.text), title, body_format="text"))

    for number, examples in enumerate(
        zip(addresses("ana"), addresses("ana@example.org"), strict=True)
    ):
        if not any(map(apprise.Apprise.instantiate, examples)):
            raise ValueError(f"Apprise cannot use address number {number + 1}.")
    return deliver
