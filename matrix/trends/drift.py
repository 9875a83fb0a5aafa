"""What each scheduled run adds to the evidence of a lasting loss against one reference."""

from typing import Literal, cast

import polars as pl
from pydantic import BaseModel, ValidationError

from dgem_matrix.errors import StoreError
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.scoring.change_point import Day, step_back, step_down
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Drift, now
from dgem_matrix.store.reference import PINNED

_KEPT_DAYS = 730


class Observed(BaseModel):
    id: str  # the run's
    date: str
    version: str | None
    day: Day


class History(BaseModel):
    format: Literal["dgem.matrix.drift/v1"] = "dgem.matrix.drift/v1"
    runs: list[Observed] = []
    last_answers: dict[str, bool] = {}  # whether each was right
    paged_by: str | None = None  # the id of a run


def _answers(scores: RunScores, side: str) -> pl.DataFrame:
    """A quick run's repeats are a biased sample."""
    frames = [
        rows.filter("answered", pl.col("run") == 1 if scores.header.quick and side != PINNED else True).select(
            "run", "accurate", key=pl.format("{}/{}", pl.lit(suite), "id")
        )
        for (suite, target), rows in scores.repeats.items()
        if target == side
    ]
    return (
        pl.concat(frames).sort("run")
        if frames
        else pl.DataFrame(schema={"run": pl.Int32, "accurate": pl.Boolean, "key": pl.String})
    )


def _observe(history: History, scores: RunScores, target: str, by_case: pl.DataFrame) -> None:
    earlier = history.last_answers or dict(by_case.select("key", "pinned_last").iter_rows())
    flips = sum(earlier.get(key, right) != right for key, right in by_case.select("key", "last").iter_rows())
    change, runs = (by_case["share"] - by_case["pinned_share"]).sum(), by_case["runs"].median()
    entry = scores.header.target(target)
    history.last_answers = dict(by_case.select("key", "last").iter_rows())
    observed = Observed(
        id=scores.manifest.id,
        date=(scores.header.started or now())[:10],
        version=entry.health.get("version") or next(iter(entry.served_models), None),
        day=Day(float(change), by_case.height, round(cast(float, runs)), flips),
    )
    history.runs = [*history.runs, observed][-_KEPT_DAYS:]


def _weigh(history: History, run_id: str, pinned_runs: int) -> Drift:
    ids = [run.id for run in history.runs]
    runs = history.runs[: ids.index(run_id) + 1]
    days = [run.day for run in runs]
    step = step_down(days, pinned_runs)
    has_paged = history.paged_by in ids[step.first :]
    if not (step.is_certain or (has_paged and step.is_likely)):
        return Drift(runs=len(runs))
    if mended := step_back(days, step.first):
        del history.runs[step.first : mended]  # or else they would count against the target for months
        return _weigh(history, run_id, pinned_runs)
    if not has_paged:
        history.paged_by = run_id
    first = runs[step.first]
    is_news = history.paged_by == run_id
    return Drift(runs=len(runs), loss=step.loss, since=first.date, version=first.version, is_news=is_news)


def _follow(history: History, scores: RunScores, target: str) -> Drift | None:
    theirs, ours = (
        _answers(scores, side)
        .group_by("key")
        .agg(share=pl.col("accurate").mean(), last=pl.col("accurate").last(), runs=pl.len())
        for side in (PINNED, target)
    )
    by_case = ours.join(theirs.rename(lambda name: name if name == "key" else f"pinned_{name}"), "key")
    if by_case.height < theirs.height / 2 or by_case.is_empty():  # an outage says nothing of accuracy
        return None
    if all(run.id != scores.manifest.id for run in history.runs):  # or else it is a retry
        _observe(history, scores, target, by_case)
    return _weigh(history, scores.manifest.id, round(cast(float, by_case["pinned_runs"].median())))


def follow_drift(scores: RunScores, folder: Location) -> dict[str, Drift]:
    """By candidate. Another reference has another file, so pinning one starts anew."""
    header, found = scores.header, {}
    source = header.target(PINNED).source
    if source is None or header.stopped_early:
        return {}
    pinned = fingerprint((source.run_ids, source.recorded))
    for target in header.candidates:
        file = folder / f"{header.tier}-{target}-{pinned}.json"
        try:
            history = History.model_validate_json(file.read()) if file.exists() else History()
        except ValidationError:
            raise StoreError(f"{file} is damaged; remove it to start again") from None
        if drift := _follow(history, scores, target):
            found[target] = drift
            file.write(history.model_dump_json().encode())
    return found
