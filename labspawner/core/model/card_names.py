"""Card models by the names that people use: "A100" for "NVIDIA A100-SXM4-80GB"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from labspawner.core.model.cards import CardKind, model_key

_BRANDS = {"nvidia", "tesla", "geforce", "quadro", "amd", "instinct", "radeon"}
_SIZE = re.compile(r"\d+gb", re.IGNORECASE)
_FORM_FACTOR = re.compile(r"sxm\d*|pcie|nvl|oam|hbm\d*e?|generation", re.IGNORECASE)


def short_names(kinds: Iterable[CardKind]) -> Mapping[str, str]:
    """By `model_key`, each model's shortest name that no other of these has."""
    return _short_names(tuple(sorted({kind.model for kind in kinds})))


def full_name(given: str, models: Iterable[str]) -> str:
    """The model that has this short name. Any other name is returned as it is."""
    known = tuple(sorted(set(models)))
    short, key = _short_names(known), model_key(given)
    named = (each for each in known if model_key(short[model_key(each)]) == key)
    return given if key in short else next(named, given)


@lru_cache(maxsize=16)
def _short_names(models: tuple[str, ...]) -> Mapping[str, str]:
    choices = {model_key(model): _names_of(model) for model in models}
    shared = Counter(key for names in choices.values() for key in set(map(model_key, names)))
    return {
        key: next((name for name in names if shared[model_key(name)] == 1), names[-1])
        for key, names in choices.items()
    }


def _names_of(model: str) -> list[str]:
    """The shortest first: bare, with its size, with its form factor too, and in full."""
    words = re.split(r"[\s_-]+", model.strip())
    while words and words[0].casefold() in _BRANDS:
        del words[0]
    sized = [word for word in words if not _FORM_FACTOR.fullmatch(word)]
    bare = [word for word in sized if not _SIZE.fullmatch(word)]
    if bare in ([], ["GPU"]):
        return [model]
    return [*map(" ".join, (bare, sized, words)), model]
