import json
from string import Formatter

import pytest

from labspawner.core.base.text import ENGLISH, _, all_of, from_stored, ngettext, to_stored
from labspawner.locales import negotiate
from tools import catalogues


def test_the_catalogue_has_every_message_of_the_source():
    def ids(catalog):
        return {message.id for message in catalog if message.id}

    assert ids(catalogues.read(catalogues.TEMPLATE)) == ids(catalogues.extracted()), "make messages"


@pytest.mark.parametrize("language", ["es", "pt"])
def test_every_message_is_translated_with_its_placeholders_and_compiled(language):
    def placeholders(text):
        return sorted(name for _text, name, *_ in Formatter().parse(text) if name is not None)

    def forms(text):
        return [text] if isinstance(text, str) else list(text)

    path = catalogues.LOCALES / language / "LC_MESSAGES" / "labspawner.po"
    catalog = catalogues.read(path)
    for source in filter(lambda each: each.id, catalogues.extracted()):
        message = catalog.get(source.id)
        assert message, source.id
        assert not message.fuzzy, source.id
        for english, translated in zip(forms(source.id), forms(message.string), strict=True):
            assert translated, source.id
            assert placeholders(translated) == placeholders(english), source.id
    assert path.with_suffix(".mo").read_bytes() == catalogues.compiled(catalog), "make messages"


@pytest.mark.parametrize(
    ("header", "language"),
    [("", "en"), ("pt-BR,pt;q=0.9", "pt"), ("de, en;q=0.5, es;q=0.8", "es"), ("es;q=x, *", "en")],
)
def test_the_language_is_the_one_the_reader_likes_best(header, language):
    assert negotiate(header).code == language


def test_values_are_never_read_as_templates():
    assert ENGLISH.say(_("Try {name}.", name="{name.__class__} %s")) == "Try {name.__class__} %s."


def test_a_stored_message_reads_the_same():
    text = _("Try {name}.", name=all_of(["a", ngettext("{count} CPU", "{count} CPUs", 0.5)]))
    assert str(from_stored(json.loads(json.dumps(to_stored(text))))) == "Try a and 0.5 CPUs."
