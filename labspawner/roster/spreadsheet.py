"""Text and CSV as people really save them."""

import csv
import io
import unicodedata

import charset_normalizer

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))
SEPARATORS = ",;\t|"

Row = tuple[int, list[str]]
"""Its number as a spreadsheet shows it, and its cells without the empty ones at the end."""


def decode(content: bytes) -> str:
    if content.startswith(_WORKBOOKS):
        raise invalid("file", _("It is a workbook. Save it as CSV first."))
    # By the usual threshold, a list of names in several alphabets is too unlike prose.
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if text is None:
        raise invalid("file", _("It is not text in UTF-8, UTF-16 or Windows-1252."))
    return str(text)


def cleaned(text: str) -> str:
    """Text without the invisible marks that come with copying, and with its accents composed."""
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE)


def rows_of(text: str, separator: str, *, strict: bool = False) -> list[Row]:
    rows, number = [], 0
    try:
        for number, cells in enumerate(
            csv.reader(
                io.StringIO(text, newline=""),
                delimiter=separator,
                skipinitialspace=True,
                strict=strict,
            ),
            1,
        ):
            trimmed = [cell.strip() for cell in cells]
            while trimmed and not trimmed[-1]:
                trimmed.pop()
            if trimmed:
                rows.append((number, trimmed))
    except csv.Error:
        raise invalid(
            "file",
            _("Row {number}: {problem}", number=number + 1, problem=_("A quote is never closed.")),
        ) from None
    return rows
