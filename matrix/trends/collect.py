"""From the summaries under a folder or a bucket prefix to `Trends`."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from datetime import date

from pydantic import ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.errors import InputError
from dgem_matrix.store import legacy
from dgem_matrix.store.location import Location, Stalled, read_many
from dgem_matrix.store.manifest import now
from dgem_matrix.store.summary import SUMMARY, Brief
from dgem_matrix.trends.model import METRICS, GatePoint, Key, Run, Skipped, SuitePoint, Trends

BATCH = 64  # summaries in memory at a time


@dataclass(frozen=True, slots=True)
class _Points:
    run: Run
    suites: dict[Key, SuitePoint]
    gates: list[tuple[Key, GatePoint]]
    pinned: str | None  # the digest of its reference


def _points(summary: Brief, path: str, source_name: str, files: Container[str]) -> _Points:
    report = path.removesuffix(SUMMARY) + "report.html"
    stated = summary.finished or summary.started or summary.created
    versions = {target.name: (target.health or {}).get("version") for target in summary.targets}
    run = Run(
        run_id=summary.run_id,
        tier=summary.tier,
        finished=stated or legacy.time_in_names(f"{summary.run_id} {path} {source_name}"),
        schema=summary.format,
        overall=summary.overall,
        noise_floor=summary.noise_floor,
        versions={name: None if version is None else str(version) for name, version in versions.items()},
        matrix_version=summary.matrix_version,
        partial=summary.partial,
        path=path,
        report=report if report in files else None,
        unreachable=tuple(summary.unreachable),
    )
    gates = [(Key(run.tier, one.gate, one.target), GatePoint(run, one.verdict, one.detail)) for one in summary.gates]
    by_key = {Key(run.tier, one.gate, one.target): one for one in summary.gates}
    suites = {}
    for name, targets in summary.suites.items():
        for target, suite in targets.items():
            key, metrics = Key(run.tier, name, target), {metric: getattr(suite, metric) for metric in METRICS}
            gate = by_key.get(key)
            verdict, reference = (
                (gate.verdict, gate.range or legacy.stated_range(summary, gate)) if gate else (None, None)
            )
            suites[key] = SuitePoint(run, verdict, runs=len(suite.runs), reference=reference, **metrics)
    return _Points(run, suites, gates, summary.pinned_reference)


def _parse(content: bytes | Exception, path: str, source: Location, files: Container[str]) -> _Points | Skipped:
    if isinstance(content, Stalled):  # an outage, which says nothing about this file
        raise content
    if isinstance(content, Exception):
        return Skipped(path, str(content).replace(f" {source / path}", " it", 1))
    try:
        return _points(Brief.model_validate_json(content), path, source.name, files)
    except ValidationError as error:
        return Skipped(path, f"not a summary: {inputs.explain(error, Brief)[1]}"[: limits.ERROR_CHARS])


def _read(source: Location) -> Iterator[_Points | Skipped]:
    files = set(source.files())
    paths = [path for path in sorted(files) if path.rpartition("/")[2] == SUMMARY]
    if not paths:  # a mistyped source must not replace good trends with empty ones
        raise InputError(f"{source}: there is no {SUMMARY} under it")
    for start in range(0, len(paths), BATCH):
        batch = {source / path: path for path in paths[start : start + BATCH]}
        for file, content in read_many(batch).items():
            yield _parse(content, batch[file], source, files)


def collect(source: Location, tier: str | None = None, since: date | None = None) -> Trends:
    """`since` is a day in UTC, inclusive; it leaves out undated runs."""
    trends = Trends(now(), "gcs" if source.is_bucket else source.name)
    first_day, kept = since.isoformat() if since else "", []
    for found in _read(source):
        if isinstance(found, Skipped):
            trends.skipped.append(found)
        elif tier in (None, found.run.tier) and found.run.finished >= first_day:
            kept.append(found)
    levels: dict[tuple[Key, str], tuple[float, float]] = {}
    for points in sorted(kept, key=lambda points: (points.run.finished, points.run.path)):
        trends.runs.append(points.run)
        for key, suite in points.suites.items():
            if points.pinned and suite.reference:  # older summaries state it only roughly, and anew in each run
                suite = replace(suite, reference=levels.setdefault((key, points.pinned), suite.reference))
            trends.series.setdefault(key, []).append(suite)
        for key, gate in points.gates:
            trends.gates.setdefault(key, []).append(gate)
    trends.series, trends.gates = dict(sorted(trends.series.items())), dict(sorted(trends.gates.items()))
    return trends
