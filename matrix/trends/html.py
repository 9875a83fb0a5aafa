"""trends.html. Its size does not grow with the number of runs: neighbours share a column, and lists are cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from dgem_matrix.reports.html.charts import Axis, Span, linear_axis
from dgem_matrix.reports.html.page import render
from dgem_matrix.trends.model import GatePoint, Key, Run, SuitePoint, Trends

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

    mean: float
    span: Span
    reference: Span | None
    alarm: str | None  # the worst verdict, unless that is a pass
    new_version: bool
    title: str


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


def _column(points: Sequence[SuitePoint], target: str, changed_in: set[str]) -> Column:
    values, last = [100 * point.accuracy for point in points if point.accuracy is not None], points[-1].run
    verdicts = {point.verdict for point in points}
    alarm = next((verdict for verdict in _ALARMS if verdict in verdicts), None)
    reference = next((point.reference for point in reversed(points) if point.reference), None)
    when = f"{len(points)} runs, {points[0].run.day} to {last.day}" if points[1:] else f"{last.day}, {last.name[:60]}"
    facts = (when, f"{fmean(values):.1f}%", alarm, (last.versions.get(target) or "")[:40])
    return Column(
        fmean(values),
        (min(values), max(values)),
        reference and (100 * reference[0], 100 * reference[1]),
        alarm,
        any(point.run.path in changed_in for point in points),
        " · ".join(filter(None, facts)),
    )


def _chart(key: Key, points: Sequence[SuitePoint]) -> Chart:
    changed_in = {change.run.path for change in _version_changes([point.run for point in points], key.target)}
    count = min(len(points), MOST_COLUMNS)
    edges = (len(points) * number // count for number in range(count + 1))
    columns = [_column(points[start:end], key.target, changed_in) for start, end in pairwise(edges)]
    axis = linear_axis((end for one in columns for end in (*one.span, *(one.reference or ()))), _LEAST_POINTS)
    return Chart(key, points[0].run, points[-1], len(points), columns, axis)


def _first[Point: (GatePoint, SuitePoint)](series: dict[Key, list[Point]], most: int) -> list[tuple[Key, list[Point]]]:
    """Those that ran most recently; of them, those that are not passing come first."""
    recent = sorted(series.items(), key=lambda item: item[1][-1].run.finished, reverse=True)[:most]
    rank = {verdict: place for place, verdict in enumerate(_ALARMS)}
    return sorted(recent, key=lambda item: (rank.get(item[1][-1].verdict or "", len(rank)), item[0]))


def _is_share(value: float | None) -> bool:
    return value is not None and 0 <= value <= 1


def as_html(trends: Trends) -> str:
    series = {key: [one for one in points if _is_share(one.accuracy)] for key, points in trends.series.items()}
    series = {key: points for key, points in series.items() if points}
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
