"""trends.json and trends.md."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from dgem_matrix import jsonio
from dgem_matrix.findings import number
from dgem_matrix.reports.markdown import escape, page, section, table
from dgem_matrix.text import counted
from dgem_matrix.trends.model import METRICS, GatePoint, Key, SuitePoint, Trends

_MARKS = {"PASS": "✓", "INFO": "·", "REVIEW": "R", "FAIL": "✗"}
_VERDICTS_SHOWN = 20
_POINTS_SHOWN = 8


def _points(key: Key, points: Sequence[SuitePoint | GatePoint]) -> Iterator[jsonio.Json]:
    """Lazy, so that only one point at a time exists as a dict."""
    own = [field.name for field in fields(points[0]) if field.name != "run"]
    for point in points:
        run = point.run
        yield {
            "run_id": run.run_id,
            "finished": run.finished,
            "version": run.versions.get(key.target),
            **{name: getattr(point, name) for name in own},
            "partial": run.partial,
        }


def as_json(trends: Trends) -> bytes:
    return jsonio.encode(
        {
            "generated": trends.generated,
            "source": trends.source,
            "runs": trends.runs,
            "series": {"/".join(key): _points(key, points) for key, points in trends.series.items()},
            "gates": {"/".join(key): _points(key, points) for key, points in trends.gates.items()},
            "skipped": trends.skipped,
        }
    )


def _gate_row(key: Key, points: Sequence[GatePoint]) -> list[object]:
    latest, marks = points[-1], "".join(_MARKS[point.verdict] for point in points[-_VERDICTS_SHOWN:])
    return [*key, latest.verdict, latest.run.name, points[0].run.day, marks]


def _suite_table(key: Key, points: Sequence[SuitePoint]) -> str:
    rows = (
        [point.run.day, point.run.name, point.run.versions.get(key.target), point.verdict, point.runs]
        + [number(getattr(point, metric)) for metric in METRICS]
        for point in points[-_POINTS_SHOWN:]
    )
    return section(" / ".join(key), table(["Date", "Run", "Version", "Verdict", "Repeats", *METRICS], rows))


def as_markdown(trends: Trends) -> str:
    partial = sum(run.partial for run in trends.runs)
    count = counted(len(trends.runs), "run") + f", {partial} of them partial," * bool(partial)
    legend = ", ".join(f"{mark} {verdict}" for verdict, mark in _MARKS.items())
    gates = (_gate_row(key, points) for key, points in trends.gates.items())
    return (
        page(
            "# Trends",
            f"{count} from {escape(trends.source)}, as of {trends.generated}.",
            section(
                "Skipped summaries",
                table(["File", "Reason"], ((one.path, one.reason) for one in trends.skipped)),
                note="These runs are missing below.",
            ),
            section(
                "Gates",
                table(["Tier", "Gate", "Target", "Latest", "Latest run", "Since", "History"], gates),
                note=f"The history holds the last {_VERDICTS_SHOWN} verdicts, oldest first: {legend}.",
            ),
            *(_suite_table(key, points) for key, points in trends.series.items()),
        )
        + "\n"
    )
