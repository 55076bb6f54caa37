"""Messages that a release may have stored, and that are no longer said.

A stored message is found by its English text, so these keep their translations.
"""

from labspawner.core.base.text import _

MESSAGES = (
    _(
        "This environment keeps its files in {path}, but a lab's workspace is at /home/jovyan, "
        "so they would be lost. Choose another, or tell an administrator."
    ),
    _(
        "A notebook runs on one node, and no node can give it {asked} such GPUs. "
        "The most is {most}."
    ),
    _("free some of it first"),
    _("{actor} restored the lab."),
    _("{actor} suspended the lab, which has reached its end."),
    _(
        "The name {lab} is kept for an earlier lab whose files still exist. Choose another name, "
        "or ask an administrator to restore that lab."
    ),
    _("Asked: {people}. Their answer will appear on this page."),
    _("Reserved: {amounts}"),
    _("{resource} unknown"),
    _("unknown"),
    _("Deleting a volume deletes its files for good. To confirm, give its name, {volume}."),
    _(
        "Deleting the workspace deletes its files for good. To confirm, give the notebook's name, "
        "{name}."
    ),
    _(
        "Deleting a lab also deletes all its volumes and files, for good. To confirm, give its "
        "name, {lab}."
    ),
    _("This deletes files for good. To confirm, give the number of items, {number}."),
    _("The files could not be read. Try again, or tell an administrator."),
)
