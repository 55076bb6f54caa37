"""Reading amounts as people write them: `500m`, `1,5`, `4Gi`, `4 GiB`, `4 gb`, `4G`."""

import math
import re
from fractions import Fraction

from labspawner.core.base.resources import CORE, GIB, MIB, Resource
from labspawner.core.base.text import Text, _, quoted

SMALLEST_SIZE = 64 * MIB
LARGEST_SIZE = 2**50
MOST_CORES = 100_000

_AMOUNT = re.compile(r"(?P<number>\d{1,30}(?:[.,]\d{1,30})?|[.,]\d{1,30}) *(?P<unit>[a-zA-Z]*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SIZE_UNIT = re.compile(r"([kmgtp])i?b?", re.IGNORECASE)
_CORE_UNITS = {"", "core", "cores", "cpu", "cpus"}
_NOT_A_SIZE = _("{given} is not a size. Write 4Gi or 512Mi.")
_TOO_SMALL = _("{given} is too small to be meant. Did you mean {likely}?")


class BadInput(ValueError):
    """A value that cannot be used, with the reason in words."""

    def __init__(self, text: Text) -> None:
        super().__init__(str(text))
        self.text = text


def parse_amount(resource: Resource, given: object) -> int:
    """An amount in millicores or bytes. A bare number is cores or MiB, and all units are binary."""
    return _parse_cpu(given) if resource is Resource.CPU else _parse_size(given)


def with_units_spelled_out(problem: Text) -> Text:
    """An error for a page, which writes "4 GiB" where a command or a setting has "4Gi"."""
    match problem.message:
        case _NOT_A_SIZE.message:
            return _("{given} is not a size. Write 4 GiB or 512 MiB.", **problem.values)
        case _TOO_SMALL.message:
            likely = str(problem.values["likely"])
            return Text(
                problem.message, {**problem.values, "likely": f"{likely[:-2]} {likely[-2:]}B"}
            )
    return problem


def _parse_cpu(given: object) -> int:
    unreadable = _("{given} is not a number of CPUs. Write 2, 0.5 or 500m.", given=quoted(given))
    number, unit = _number_and_unit(given, unreadable)
    if unit != "m" and unit.lower() not in _CORE_UNITS:
        raise BadInput(unreadable)
    millicores = number if unit == "m" else number * CORE
    if millicores > MOST_CORES * CORE:
        raise _too_large(given)
    if 0 < millicores < 1:
        raise BadInput(_("{given} is less than the smallest step, 1m.", given=quoted(given)))
    return round(millicores)


def _parse_size(given: object) -> int:
    unreadable = Text(_NOT_A_SIZE.message, {"given": quoted(given)})
    number, unit = _number_and_unit(given, unreadable)
    prefix = _SIZE_UNIT.fullmatch(unit or "Mi")
    if prefix is None:
        raise BadInput(unreadable)
    size: Fraction = number * 1024 ** ("kmgtp".index(prefix[1].lower()) + 1)
    if size > LARGEST_SIZE:
        raise _too_large(given)
    # To Kubernetes a lone "m" is a thousandth of a byte, so it is never taken for MiB.
    if 0 < size < SMALLEST_SIZE or (unit == "m" and size):
        likely = f"{float(number):g}" + ("Mi" if number * MIB >= SMALLEST_SIZE else "Gi")
        if number * GIB < SMALLEST_SIZE:
            likely = "64Mi"
        raise BadInput(Text(_TOO_SMALL.message, {"given": quoted(given), "likely": likely}))
    return math.ceil(size / MIB) * MIB


def _number_and_unit(given: object, unreadable: Text) -> tuple[Fraction, str]:
    if isinstance(given, str):
        return _split(given, unreadable)
    if isinstance(given, bool) or not isinstance(given, int | float):
        raise BadInput(unreadable)
    if isinstance(given, float) and not math.isfinite(given):
        raise BadInput(unreadable)
    if given < 0:
        raise _negative(given)
    # A float goes through its shortest text, so that 0.1 is exactly a tenth.
    return Fraction(given if isinstance(given, int) else repr(given)), ""


def _split(given: str, unreadable: Text) -> tuple[Fraction, str]:
    written = " ".join(given.split())
    match = _AMOUNT.fullmatch(written.removeprefix("-"))
    if match is None:
        raise BadInput(unreadable)
    if written.startswith("-"):
        raise _negative(given)
    number, unit = match["number"], match["unit"]
    if _THOUSANDS.fullmatch(number):
        raise BadInput(
            _(
                "{given} can be read in two ways. Write {whole} or {fraction}.",
                given=quoted(given),
                whole=number.replace(",", "") + unit,
                fraction=number.replace(",", ".") + unit,
            )
        )
    return Fraction(number.replace(",", ".")), unit


def _negative(given: object) -> BadInput:
    return BadInput(_("{given} is negative.", given=quoted(given)))


def _too_large(given: object) -> BadInput:
    return BadInput(_("{given} is too large to be meant.", given=quoted(given)))
