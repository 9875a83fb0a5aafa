"""A run's scores as dot plots. A target keeps one series, its place in the manifest, in all of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dgem_matrix.findings import NULL, Gate, Judgement, number
from dgem_matrix.gates.ranges import NO_SUBSET, Range
from dgem_matrix.gates.wording import Change, interval, points
from dgem_matrix.reports.html.charts import DotPlot, Mark, PlotRow, Span, dot_plot
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.timings import LatencyCell, Timings

_SUBSETS_SHOWN = 20
_SAMPLES_SHOWN = 60


def series(scores: RunScores) -> dict[str, int]:
    return {target.name: place for place, target in enumerate(scores.header.targets)}


def _percent(low: float, high: float) -> Span:
    return 100 * low, 100 * high


def _shares(scores: RunScores, label: str, by_target: Mapping[str, float | None]) -> PlotRow:
    places = series(scores)
    shares = {target: by_target[target] for target in places if target in by_target}
    marks = [Mark(places[target], 100 * share) for target, share in shares.items() if share is not None]
    text = " · ".join(f"{target} {NULL if share is None else points(share)}" for target, share in shares.items())
    return PlotRow(label, marks, text)


def _change(gate: Gate, change: Change, place: int) -> PlotRow:
    loss, whole = change.assessment.loss, change.accuracy is None
    ends = interval(loss)
    span = f" ({points(ends[0], True)} to {points(ends[1], True)})"
    return PlotRow(
        "whole tier" if whole else gate.name,
        [Mark(place, -100 * loss.size, _percent(*ends))],
        f"{points(-loss.size, True)}{span}, n={loss.cases:,}",
        gate.verdict,
        cases={"target": gate.target} | ({} if whole else {"suite": gate.name}),
        strong=whole,
    )


def forests(scores: RunScores, judgement: Judgement, candidates: Iterable[str]) -> list[DotPlot]:
    """One for each candidate, all on one scale."""
    rows: dict[str, list[PlotRow]] = {target: [] for target in candidates}
    for gate in judgement.gates:
        if isinstance(gate.finding.figures, Change) and gate.target in rows:
            rows[gate.target].append(_change(gate, gate.finding.figures, series(scores)[gate.target]))
    reach = [value for own in rows.values() for row in own for value in row.values]
    return [
        plot
        for target, own in rows.items()
        for plot in dot_plot(
            f"{target} against {scores.header.baseline}", "points; left of 0 is worse", own, -1, 1, *reach
        )
    ]


def accuracy(scores: RunScores, judgement: Judgement) -> list[DotPlot]:
    bands = {
        gate.name: _percent(*gate.finding.figures)
        for gate in judgement.gates
        if isinstance(gate.finding.figures, Range)
    }
    rows = []
    for name in scores.matrix.suites:
        if suites := scores.of_suite(name):
            row = _shares(scores, name, {target: suite.metrics.accuracy for target, suite in suites.items()})
            spans = [_percent(*ends) for suite in suites.values() if (ends := suite.accuracy_range)]
            marks = [replace(mark, span=span) for mark, span in zip(row.marks, spans, strict=True)]
            band = bands.get(name)
            text = row.text + (f" · reference {band[0]:.1f}–{band[1]:.1f}" if band else "")
            rows.append(replace(row, marks=marks, band=band, text=text))
    caption = "The mean over repeats; a line joins the lowest and the highest."
    return dot_plot(f"{caption} The band is the reference range." if bands else caption, "% right", rows)


def subsets(scores: RunScores, name: str) -> list[DotPlot]:
    """Those that lost most against the baseline come first; without one, the weakest."""
    shares: dict[str, dict[str, float | None]] = {}
    for target, suite in scores.of_suite(name).items():
        for subset, counts in suite.subsets.items():
            shares.setdefault(subset, {})[target] = counts.accuracy

    def standing(subset: str) -> float:
        others = dict(shares[subset])
        before = others.pop(scores.header.baseline or "", None) or 0
        return min((share or 0 for share in others.values()), default=0) - before

    worst = sorted(shares, key=standing)[:_SUBSETS_SHOWN]
    rows = [
        replace(_shares(scores, subset or NO_SUBSET, shares[subset]), cases={"suite": name, "subset": subset})
        for subset in worst
    ]
    cut = f": {len(worst)} of {len(shares):,}" if len(worst) < len(shares) else ""
    return dot_plot(f"First run, worst first{cut}.", "% right", rows)


def option_order(scores: RunScores) -> list[DotPlot]:
    flips: dict[str, dict[str, float | None]] = {}
    for (_, target), effects in scores.order.items():
        for block, effect in effects.items():
            ways = {"repeated": effect.identity_flip, "shuffled": effect.random_flip, "reversed": effect.reverse_flip}
            for way, share in ways.items():
                flips.setdefault(f"{block} {way}", {})[target] = share
    rows = [_shares(scores, label, shares) for label, shares in flips.items()]
    return dot_plot("A repeat in the same order shows the noise.", "% of answers that change", rows, 0)


def _times(place: int, median: float, cell: LatencyCell) -> Mark:
    samples = sorted(filter(math.isfinite, cell.samples_ms))
    thinned = samples[:: -max(math.ceil(len(samples) / _SAMPLES_SHOWN), 1)]  # from the slowest, which so stays
    return Mark(place, median, (median, cell.wall_p90 or median), thinned)


def latency(scores: RunScores) -> list[DotPlot]:
    modes: dict[tuple[str, str], dict[str, LatencyCell]] = {}
    for (suite, target), measured in scores.results.items():
        for mode, cell in measured.cells.items() if isinstance(measured, Timings) else ():
            modes.setdefault((suite, mode), {})[target] = cell
    places, several = series(scores), len({suite for suite, _ in modes}) > 1
    rows = []
    for (suite, mode), found in modes.items():
        cells = {target: found[target] for target in places if target in found}
        marks = [_times(places[name], one.wall_p50, one) for name, one in cells.items() if one.wall_p50 is not None]
        text = " · ".join(f"{name} {number(one.wall_p50, 0)}" for name, one in cells.items())
        rows.append(PlotRow(f"{suite}: {mode}" if several else mode, marks, text))
    caption = "Ticks are requests. The mark and the figure are the median, and the line ends at the 90th percentile."
    return dot_plot(caption, "ms, log scale", rows, logarithmic=True)
