import json

from labspawner.core.text import ENGLISH, _, all_of, from_stored, ngettext, to_stored
from tests import catalogues


def test_the_catalogue_has_every_message_of_the_source():
    def ids(catalog):
        return {message.id for message in catalog if message.id}

    assert ids(catalogues.read(catalogues.TEMPLATE)) == ids(catalogues.extracted()), "make messages"


def test_values_are_never_read_as_templates():
    assert ENGLISH.say(_("Try {name}.", name="{name.__class__} %s")) == "Try {name.__class__} %s."


def test_a_stored_message_reads_the_same():
    text = _("Try {name}.", name=all_of(["a", ngettext("{count} CPU", "{count} CPUs", 0.5)]))
    assert str(from_stored(json.loads(json.dumps(to_stored(text))))) == "Try a and 0.5 CPUs."
