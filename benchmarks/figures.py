"""Results with their spread over the runs, each beside its reference and its target."""

import sys
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass
class Figure:
    measure: str
    ours: str
    reference: str = ""
    target: str = ""
    is_met: bool | None = None


def against(measure, ours, reference, unit, factor=None, called="stock"):
    """The ratio of two medians. `ours` and `reference` have a value for each run."""
    ratio = median(ours) / median(reference)
    return Figure(
        measure,
        f"{spread(ours, unit)}: {ratio:.2f} times",
        f"{called}: {spread(reference, unit)}",
        f"≤ {factor} times" if factor else "",
        ratio <= factor if factor else None,
    )


def under(measure, ours, unit, most):
    """A figure whose target holds for every run."""
    return Figure(measure, spread(ours, unit), "", f"≤ {most} {unit}", max(ours) <= most)


def spread(values, unit):
    """The median, with the least and the greatest."""
    least, middle, most = (f"{float(f'{each(values):.3g}'):g}" for each in (min, median, max))
    return f"{middle} {unit}" if least == most else f"{middle} {unit} ({least} to {most})"


def p95(samples):
    return quantiles(samples, n=20, method="inclusive")[-1]


def note(line):
    print(line, file=sys.stderr, flush=True)


def print_table(figures):
    print("| Measure | labspawner | Reference | Target | |\n|---|---|---|---|---|")
    for each in figures:
        verdict = {True: "met", False: "**missed**", None: ""}[each.is_met]
        print(f"| {each.measure} | {each.ours} | {each.reference} | {each.target} | {verdict} |")
    print(flush=True)
