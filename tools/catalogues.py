"""Keeps the message catalogues in step with the source. `make messages` runs it."""

from io import BytesIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "labspawner"
LOCALES = PACKAGE / "locales"
TEMPLATE = LOCALES / "labspawner.pot"


def extracted():
    catalog = Catalog(project="labspawner", fuzzy=False)
    methods = [("**.py", "python"), ("**.html", "jinja2")]
    options = {"**.html": {"silent": "false"}}
    found = extract_from_dir(PACKAGE, methods, options, comment_tags=["Translators:"])
    for path, _line, message, comments, _context in found:
        catalog.add(message, locations=[(path, None)], auto_comments=comments)
    return catalog


def translations():
    return sorted(LOCALES.glob("*/LC_MESSAGES/labspawner.po"))


def read(path):
    with path.open("rb") as file:
        return read_po(file)


def compiled(catalog):
    buffer = BytesIO()
    write_mo(buffer, catalog)
    return buffer.getvalue()


def main():
    template = extracted()
    with TEMPLATE.open("wb") as file:
        write_po(file, template, width=100, omit_header=True)
    for path in translations():
        catalog = read(path)
        catalog.update(template, no_fuzzy_matching=True, update_creation_date=False)
        with path.open("wb") as file:
            write_po(file, catalog, width=100, no_location=True, ignore_obsolete=True)
        path.with_suffix(".mo").write_bytes(compiled(read(path)))


if __name__ == "__main__":
    main()
