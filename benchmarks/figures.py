"""Results, each beside its reference and its target."""

import sys
from dataclasses import dataclass
from statistics import quantiles


@dataclass
class Figure:
    measure: str
    ours: str
    reference: str
    target: str
    is_met: bool


def against(measure, ours, reference, unit, factor, called="stock"):
    """A figure whose target is a multiple of its reference."""
    return Figure(
        measure,
        f"{ours:.3g} {unit} ({ours / reference:.2f} times)",
        f"{called}: {reference:.3g} {unit}",
        f"≤ {factor} times",
        ours <= factor * reference,
    )


def under(measure, ours, unit, most):
    return Figure(measure, f"{ours:.3g} {unit}", "", f"≤ {most} {unit}", ours <= most)


def p95(samples):
    return quantiles(samples, n=20, method="inclusive")[-1]


def note(line):
    print(line, file=sys.stderr, flush=True)


def print_table(figures):
    print("| Measure | labspawner | Reference | Target | |\n|---|---|---|---|---|")
    for each in figures:
        verdict = "met" if each.is_met else "**missed**"
        print(f"| {each.measure} | {each.ours} | {each.reference} | {each.target} | {verdict} |")
