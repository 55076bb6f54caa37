"""Text and CSV as people really save them."""

import codecs
import csv
import io
import re
import unicodedata
from contextlib import suppress

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _
from labspawner.roster.wanted import at_row

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))
_NUL = re.compile("\0")
# An accented letter of UTF-8, read as Windows-1252.
_MIXED = re.compile("\0|Ã[\xa1-\xbf]")
SEPARATORS = ",;\t|"

Row = tuple[int, list[str]]
"""Its number as a spreadsheet shows it, and its cells without the empty ones at the end."""


def decode(content: bytes) -> str:
    if content.startswith(_WORKBOOKS):
        raise invalid("file", _("It is a workbook. Save it as CSV first."))
    for encoding in _likely_encodings(content):
        with suppress(UnicodeDecodeError):
            text = content.decode(encoding)
            if damage := (_MIXED if encoding == "cp1252" else _NUL).search(text):
                with at_row(text.count("\n", 0, damage.start()) + 1):
                    raise invalid("file", _("It is not text in UTF-8, UTF-16 or Windows-1252."))
            return unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    raise invalid("file", _("It is not text in UTF-8, UTF-16 or Windows-1252."))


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


def _likely_encodings(content: bytes) -> list[str]:
    if marked := [encoding for mark, encoding in _MARKS if content.startswith(mark)]:
        return marked[:1]
    if content.count(0) > len(content) // 5:
        return ["utf-16-le" if content[1::2].count(0) > content[::2].count(0) else "utf-16-be"]
    return ["utf-8", "cp1252"]
