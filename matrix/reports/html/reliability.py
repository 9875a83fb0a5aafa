"""Reliability diagrams: accuracy by confidence, as answered and after the held-out temperature."""

from dataclasses import dataclass

from dgem_matrix.reports.html.plots import series
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import Bin


@dataclass(frozen=True)
class Curve:
    series: int
    bins: list[Bin]


def diagrams(scores: RunScores) -> dict[str, dict[str, list[Curve]]]:
    """By suite, then by panel."""
    found: dict[str, dict[str, list[Curve]]] = {}
    for name in scores.matrix.suites:
        for target, suite in scores.of_suite(name).items():
            for panel, bins in (("raw", suite.reliability), ("held out", suite.heldout.bins if suite.heldout else [])):
                if filled := [one for one in bins if one.count]:
                    found.setdefault(name, {}).setdefault(panel, []).append(Curve(series(scores)[target], filled))
    return found
