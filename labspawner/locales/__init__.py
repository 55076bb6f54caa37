"""The message catalogues, and choosing one for a reader."""

import gettext
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from labspawner.core.base.text import ENGLISH, Language, _

DOMAIN = "labspawner"

# Translators: the mark between a number's whole part and its fraction, inside an example.
_DECIMAL_EXAMPLE = _("1.5")


# Translators: the name of your own language, in that language.
LANGUAGE_NAME = _("English")


@cache
def languages() -> dict[str, Language]:
    found = {ENGLISH.code: ENGLISH}
    for path in sorted(Path(__file__).parent.glob(f"*/LC_MESSAGES/{DOMAIN}.mo")):
        with path.open("rb") as file:
            translations = gettext.GNUTranslations(file)
        code = path.parents[1].name
        decimal_mark = translations.gettext(_DECIMAL_EXAMPLE.message)[1]
        found[code] = Language(code, translations, decimal_mark)
    return found


@lru_cache(maxsize=256)
def negotiate(accept_language: str) -> Language:
    """The language that an Accept-Language header likes best, or else English."""
    best, best_weight = ENGLISH, 0.0
    for entry in accept_language.split(","):
        tag, _separator, parameter = entry.partition(";")
        language = languages().get(tag.strip().lower().partition("-")[0])
        try:
            weight = float(parameter.strip().removeprefix("q=") or 1)
        except ValueError:
            continue
        if language and weight > best_weight:
            best, best_weight = language, weight
    return best


@lru_cache(maxsize=256)
def in_zone(language: Language, zone: str) -> Language:
    """The language for a reader in this time zone. An unknown zone leaves times in UTC."""
    try:
        return replace(language, zone=ZoneInfo(zone))
    except (KeyError, OSError, ValueError):
        return language
