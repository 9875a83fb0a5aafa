"""trends.html. Its size does not grow with the number of runs: neighbours share a column, and lists are cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple
from urllib.parse import quote

from dgem_matrix.findings import Verdict
from dgem_matrix.reports.html.charts import Axis, Span, linear_axis
from dgem_matrix.reports.html.page import render
from dgem_matrix.trends.model import METRICS, GatePoint, Key, Run, SuitePoint, Trends

MOST_COLUMNS = 60
MOST_CHARTS = 60
MOST_ROWS = 200
_VERDICTS_SHOWN = 20
_LEAST_POINTS = 5
_ALARMS = ("FAIL", "REVIEW")


class VersionChange(NamedTuple):
    run: Run
    target: str
    before: str
    after: str


@dataclass(frozen=True)
class Column:
    """One run, or several in a row. Figures are in per cent."""

    mean: float | None  # None if no run has answers
    span: Span | None
    reference: Span | None
    alarm: str | None  # the worst verdict, unless that is a pass
    new_version: bool
    title: str
    outage: bool
    opens: Run  # the latest with the worst verdict


@dataclass(frozen=True)
class Chart:
    key: Key
    first: Run
    latest: SuitePoint
    runs: int
    columns: list[Column]
    axis: Axis

    @property
    def bands(self) -> Iterator[tuple[int, int, Span]]:
        """Each stretch of columns with one reference: where it starts, its length, and the reference."""
        for reference, stretch in groupby(range(len(self.columns)), lambda place: self.columns[place].reference):
            if reference:
                places = list(stretch)
                yield places[0], len(places), reference


def _version_changes(runs: Sequence[Run], target: str) -> Iterator[VersionChange]:
    """A run in which the server gave no version is no change."""
    known = [(run, version) for run in runs if (version := run.versions.get(target))]
    return (VersionChange(run, target, old, new) for (_, old), (run, new) in pairwise(known) if old != new)


def _outage(point: SuitePoint, target: str) -> str | None:
    if target in point.run.unreachable and (point.accuracy is None or point.verdict == "FAIL"):
        return "unreachable"
    return "no answers" if point.accuracy is None else None


def _with_outages(trends: Trends, key: Key, points: list[SuitePoint]) -> list[SuitePoint]:
    """A run that got no answers has no accuracy, but left out it would leave an earlier PASS as the latest."""
    scored = {point.run.path for point in trends.series[key]}
    failed = [gate.run for gate in trends.gates.get(key, ()) if gate.verdict == "FAIL"]
    down = [run for run in trends.runs if run.tier == key.tier and key.target in run.unreachable and not run.partial]
    lacking = {run.path: run for run in (*failed, *down) if run.path not in scored}
    blank = dict.fromkeys(METRICS)
    gaps = [SuitePoint(run, Verdict.FAIL, runs=0, reference=None, **blank) for run in lacking.values()]
    merged = sorted([*points, *gaps], key=lambda point: (point.run.finished, point.run.path)) if gaps else points
    for place in range(1, len(merged)):
        if merged[place].accuracy is None:  # the reference has not gone with the target
            merged[place] = replace(merged[place], reference=merged[place - 1].reference)
    return merged


def _column(points: Sequence[SuitePoint], target: str, changed_in: set[str]) -> Column:
    values, last = [100 * point.accuracy for point in points if point.accuracy is not None], points[-1].run
    verdicts = {point.verdict for point in points}
    alarm = next((verdict for verdict in _ALARMS if verdict in verdicts), None)
    outage = next(filter(None, (_outage(point, target) for point in points)), None)
    reference = next((point.reference for point in reversed(points) if point.reference), None)
    when = f"{len(points)} runs, {points[0].run.day} to {last.day}" if points[1:] else f"{last.day}, {last.name[:60]}"
    facts = (when, f"{fmean(values):.1f}%" if values else None, outage or alarm, (last.versions.get(target) or "")[:40])
    return Column(
        fmean(values) if values else None,
        (min(values), max(values)) if values else None,
        reference and (100 * reference[0], 100 * reference[1]),
        alarm,
        any(point.run.path in changed_in for point in points),
        " · ".join(filter(None, facts)),
        bool(outage),
        next((point.run for point in reversed(points) if point.verdict == alarm), last),
    )


def _chart(key: Key, points: Sequence[SuitePoint]) -> Chart:
    changed_in = {change.run.path for change in _version_changes([point.run for point in points], key.target)}
    count = min(len(points), MOST_COLUMNS)
    edges = (len(points) * number // count for number in range(count + 1))
    columns = [_column(points[start:end], key.target, changed_in) for start, end in pairwise(edges)]
    axis = linear_axis((end for one in columns for end in (*(one.span or ()), *(one.reference or ()))), _LEAST_POINTS)
    return Chart(key, points[0].run, points[-1], len(points), columns, axis)


def _first[Point: (GatePoint, SuitePoint)](series: dict[Key, list[Point]], most: int) -> list[tuple[Key, list[Point]]]:
    """Those that ran most recently; of them, those that are not passing come first."""
    recent = sorted(series.items(), key=lambda item: item[1][-1].run.finished, reverse=True)[:most]
    rank = {verdict: place for place, verdict in enumerate(_ALARMS)}
    return sorted(recent, key=lambda item: (rank.get(item[1][-1].verdict or "", len(rank)), item[0]))


def _is_share(value: float | None) -> bool:
    return value is not None and 0 <= value <= 1


def as_html(trends: Trends, source_url: str | None = None) -> str:
    def report_of(run: Run) -> str | None:
        return f"{source_url}/{quote(run.report)}" if source_url and run.report else None

    series = {key: [one for one in points if _is_share(one.accuracy)] for key, points in trends.series.items()}
    series = {key: _with_outages(trends, key, points) for key, points in series.items() if points}
    overall: dict[Key, list[GatePoint]] = {}
    by_target: dict[str, list[Run]] = {}
    for run in trends.runs:
        for target, verdict in run.overall.items():
            overall.setdefault(Key(run.tier, "", target), []).append(GatePoint(run, verdict, ""))
        for target in run.versions:
            by_target.setdefault(target, []).append(run)
    changes = [change for target, runs in by_target.items() for change in _version_changes(runs, target)]
    return render(
        "trends",
        trends=trends,
        report_of=report_of,
        overall=_first(overall, MOST_CHARTS),
        overall_count=len(overall),
        charts=[_chart(key, points) for key, points in _first(series, MOST_CHARTS)],
        series_count=len(series),
        changes=sorted(changes, key=lambda change: change.run.finished, reverse=True),
        gates=_first(trends.gates, MOST_ROWS),
        most_rows=MOST_ROWS,
        most_columns=MOST_COLUMNS,
        history=_VERDICTS_SHOWN,
    )
