"""A run's scores as dot plots. A target keeps one series, its place in the manifest, in all of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dgem_matrix.gates.model import AgainstReference, Change, Gate, Judgement
from dgem_matrix.reports.changes import interval, points
from dgem_matrix.reports.details import NO_SUBSET
from dgem_matrix.reports.html.charts import DotPlot, Mark, Row, Span, dot_plot
from dgem_matrix.reports.markdown import NULL, number
from dgem_matrix.reports.summary import accuracy_range
from dgem_matrix.scoring.receipts import LatencyCell
from dgem_matrix.scoring.run import RunScores

_SUBSETS_SHOWN = 20
_SAMPLES_SHOWN = 60


def series(scores: RunScores) -> dict[str, int]:
    return {target.name: place for place, target in enumerate(scores.manifest.matrix.targets)}


def _percent(low: float, high: float) -> Span:
    return 100 * low, 100 * high


def _shares(scores: RunScores, label: str, by_target: Mapping[str, float | None]) -> Row:
    places = series(scores)
    shares = {target: by_target[target] for target in places if target in by_target}
    marks = [Mark(places[target], 100 * share) for target, share in shares.items() if share is not None]
    text = " · ".join(f"{target} {NULL if share is None else points(share)}" for target, share in shares.items())
    return Row(label, marks, text)


def _change(gate: Gate, change: Change, place: int) -> Row:
    loss, whole = change.assessment.loss, change.accuracy is None
    ends = interval(loss)
    span = f" ({points(ends[0], True)} to {points(ends[1], True)})"
    return Row(
        "whole tier" if whole else gate.gate,
        [Mark(place, -100 * loss.size, _percent(*ends))],
        f"{points(-loss.size, True)}{span}, n={loss.cases:,}",
        gate.verdict,
        cases={"target": gate.target} | ({} if whole else {"suite": gate.gate}),
        strong=whole,
    )


def forests(scores: RunScores, judgement: Judgement, candidates: Iterable[str]) -> list[DotPlot]:
    """One for each candidate, all on one scale."""
    rows: dict[str, list[Row]] = {target: [] for target in candidates}
    for gate in judgement.gates:
        if isinstance(gate.finding, Change) and gate.target in rows:
            rows[gate.target].append(_change(gate, gate.finding, series(scores)[gate.target]))
    reach = [value for own in rows.values() for row in own for value in row.values]
    return [
        plot
        for target, own in rows.items()
        for plot in dot_plot(f"{target} against {scores.partner}", "points; left of 0 is worse", own, -1, 1, *reach)
    ]


def accuracy(scores: RunScores, judgement: Judgement) -> list[DotPlot]:
    bands = {
        gate.gate: _percent(gate.finding.low, gate.finding.high)
        for gate in judgement.gates
        if isinstance(gate.finding, AgainstReference)
    }
    rows = []
    for name in scores.matrix.suites:
        if suites := scores.of_suite(name):
            row = _shares(scores, name, {target: suite.metrics.accuracy for target, suite in suites.items()})
            spans = [_percent(*ends) for suite in suites.values() if (ends := accuracy_range(suite))]
            marks = [replace(mark, span=span) for mark, span in zip(row.marks, spans, strict=True)]
            band = bands.get(name)
            text = row.text + (f" · reference {band[0]:.1f}–{band[1]:.1f}" if band else "")
            rows.append(replace(row, marks=marks, band=band, text=text))
    caption = "The mean over repeats; a line joins the lowest and the highest."
    return dot_plot(caption + " The band is the reference range." * bool(bands), "% right", rows)


def subsets(scores: RunScores, name: str) -> list[DotPlot]:
    """Those that lost most against the baseline come first; without one, the weakest."""
    shares: dict[str, dict[str, float | None]] = {}
    for target, suite in scores.of_suite(name).items():
        for subset, counts in suite.subsets.items():
            shares.setdefault(subset, {})[target] = counts.accuracy

    def standing(subset: str) -> float:
        others = dict(shares[subset])
        before = others.pop(scores.partner or "", None) or 0
        return min((share or 0 for share in others.values()), default=0) - before

    worst = sorted(shares, key=standing)[:_SUBSETS_SHOWN]
    rows = [
        replace(_shares(scores, subset or NO_SUBSET, shares[subset]), cases={"suite": name, "subset": subset})
        for subset in worst
    ]
    cut = f": {len(worst)} of {len(shares):,}" * (len(worst) < len(shares))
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
    for (suite, target), measured in scores.latency.items():
        for mode, cell in measured.cells.items():
            modes.setdefault((suite, mode), {})[target] = cell
    places, several = series(scores), len({suite for suite, _ in modes}) > 1
    rows = []
    for (suite, mode), found in modes.items():
        cells = {target: found[target] for target in places if target in found}
        marks = [_times(places[name], one.wall_p50, one) for name, one in cells.items() if one.wall_p50 is not None]
        text = " · ".join(f"{name} {number(one.wall_p50, 0)}" for name, one in cells.items())
        rows.append(Row(f"{suite}: {mode}" if several else mode, marks, text))
    caption = "Ticks are requests. The mark and the figure are the median, and the line ends at the 90th percentile."
    return dot_plot(caption, "ms, log scale", rows, logarithmic=True)
