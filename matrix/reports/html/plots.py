"""A run's scores as dot plots. A target keeps one series, its place in the manifest, in all of them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from dgem_matrix.findings import NULL, Gate, Judgement, number
from dgem_matrix.gates.ranges import NO_SUBSET, Range
from dgem_matrix.gates.wording import Change, interval, percent, points
from dgem_matrix.reports.html.charts import DotPlot, Mark, PlotRow, Span, dot_plot
from dgem_matrix.scoring.metrics import Subset
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.timings import LatencyCell, Timings

_SUBSETS_SHOWN = 20
_SAMPLES_SHOWN = 60
_NEARLY_ALL = 0.995
_MISSING_IS_WRONG = "Where a target answered less than another, what it left out counts as wrong."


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


def _changes(gate: Gate, change: Change, place: int) -> Iterator[PlotRow]:
    """Where it answered less, that is the change: what both answered alone would flatter it."""
    found, whole = change.assessment, change.accuracy is None
    losses = {"": found.loss} if found.loss.worse or not found.answers_less else {}
    for what, loss in (({": answered": found.missed} if found.answers_less else {}) | losses).items():
        ends = interval(loss)
        yield PlotRow(
            ("whole tier" if whole else gate.name) + what,
            [Mark(place, -100 * loss.size, _percent(*ends))],
            f"{points(-loss.size, True)} ({points(ends[0], True)} to {points(ends[1], True)}), n={loss.cases:,}",
            gate.verdict,
            cases={"target": gate.target} | ({} if whole else {"suite": gate.name}),
            strong=whole,
        )


def forests(scores: RunScores, judgement: Judgement, candidates: Iterable[str]) -> list[DotPlot]:
    """One for each candidate, all on one scale."""
    rows: dict[str, list[PlotRow]] = {target: [] for target in candidates}
    for gate in judgement.gates:
        if isinstance(gate.finding.figures, Change) and gate.target in rows:
            rows[gate.target] += _changes(gate, gate.finding.figures, series(scores)[gate.target])
    reach = [value for own in rows.values() for row in own for value in row.values]
    return [
        plot
        for target, own in rows.items()
        for plot in dot_plot(
            f"{target} against {scores.header.baseline}", "points; left of 0 is worse", own, -1, 1, *reach
        )
    ]


def answered_less(scores: RunScores, name: str) -> str:
    """The targets that left a part of the suite unanswered, in words."""
    shares = {target: scores.tallies[name, target].coverage for target in scores.of_suite(name)}
    return " · ".join(f"{target} answered {percent(share)}" for target, share in shares.items() if share < _NEARLY_ALL)


def _accuracy_row(scores: RunScores, name: str) -> PlotRow:
    """Out of as many answers as the fullest target gave, so that refusing hard cases gains nothing."""
    suites, places = scores.of_suite(name), series(scores)
    answered = {target: scores.tallies[name, target].coverage for target in suites}
    weights = {target: share / (max(answered.values()) or 1) for target, share in answered.items()}
    shares: dict[str, float | None] = dict.fromkeys(suites)
    marks = []
    for target, suite in suites.items():
        if suite.metrics.accuracy is not None:
            shares[target] = share = suite.metrics.accuracy * weights[target]
            span = _percent(*(end * weights[target] for end in suite.accuracy_range))
            marks.append(Mark(places[target], 100 * share, span))
    return replace(_shares(scores, name, shares), marks=marks)


def accuracy(scores: RunScores, judgement: Judgement) -> list[DotPlot]:
    bands = {
        gate.name: _percent(*gate.finding.figures)
        for gate in judgement.gates
        if isinstance(gate.finding.figures, Range)
    }
    rows = []
    for name in scores.matrix.suites:
        if scores.of_suite(name):
            row, band = _accuracy_row(scores, name), bands.get(name)
            notes = answered_less(scores, name), band and f"reference {band[0]:.1f}–{band[1]:.1f}"
            rows.append(replace(row, band=band, text=" · ".join(filter(None, (row.text, *notes)))))
    caption = ["The mean over repeats; a line joins the lowest and the highest."]
    caption += ["The band is the reference range."] if bands else []
    caption += [_MISSING_IS_WRONG] if any(answered_less(scores, row.label) for row in rows) else []
    return dot_plot(" ".join(caption), "% right", rows)


def subsets(scores: RunScores, name: str) -> list[DotPlot]:
    """Those that lost most against the baseline come first; without one, the weakest."""
    counts: dict[str, dict[str, Subset]] = {}
    for target, suite in scores.of_suite(name).items():
        for subset, own in suite.subsets.items():
            counts.setdefault(subset, {})[target] = own
    shares: dict[str, dict[str, float | None]] = {}
    for subset, sides in counts.items():
        most = max(one.answered for one in sides.values())
        shares[subset] = {target: one.correct / most if most else None for target, one in sides.items()}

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
    note = f" {_MISSING_IS_WRONG}" if answered_less(scores, name) else ""
    return dot_plot(f"First run, worst first{cut}.{note}", "% right", rows)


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
