"""The Python interface: run, record, compare and sweep, and load a run as polars frames."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import polars as pl

from dgem_matrix.client.target import Target
from dgem_matrix.engine.judge import evaluate
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.sides import Recorded, parse_sides
from dgem_matrix.engine.targets import named_targets, parse_competitor
from dgem_matrix.flows.launch import Outcome
from dgem_matrix.flows.runtime.embedded import booting
from dgem_matrix.flows.runtime.runner import run_plan
from dgem_matrix.jsonio import Json, encode
from dgem_matrix.reports.publish import summary_of
from dgem_matrix.scoring.changed import ChangedCase, changed_cases
from dgem_matrix.scoring.rows import ROW_SCHEMA
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import Ledger

Place = str | Path | Callable[..., Any]  # a URL, a run directory, or a function at the top of its module
Cases = str | Path | Sequence[Json]

_TEXT = pl.String()


@dataclass(frozen=True)
class Run:
    directory: str
    overall: dict[str, str]
    summary: Json
    gates: pl.DataFrame
    answers: pl.DataFrame
    changed: pl.DataFrame

    def __repr__(self) -> str:
        return f"Run({self.directory!r}, {self.overall})"


def load_run(directory: str | Path, matrix: str | None = None) -> Run:
    """Judges the receipts again, and writes nothing."""
    opened = RunDirectory.open(directory)
    scores, judgement = evaluate(opened, matrix)
    summary = json.loads(summary_of(scores, judgement).encode())
    frames = [
        rows.select(pl.lit(suite).alias("suite"), pl.lit(target).alias("target"), pl.all())
        for (suite, target), rows in scores.repeats.items()
    ]
    changed_schema = dict.fromkeys(ChangedCase.__annotations__, _TEXT) | {"loss": pl.Float64()}
    return Run(
        str(opened.location),
        summary["overall"],
        summary,
        pl.DataFrame(summary["gates"], dict.fromkeys(("gate", "target", "verdict", "detail"), _TEXT)),
        pl.concat([pl.DataFrame(schema={"suite": _TEXT, "target": _TEXT, **ROW_SCHEMA}), *frames]),
        pl.DataFrame([vars(case) for case in changed_cases(scores)], changed_schema),
    )


def _text(place: Place) -> str:
    return f"{place.__module__}:{place.__qualname__}" if callable(place) else str(place)


def _written_out(targets: Mapping[str, Place] | None) -> list[str]:
    return [f"{name}={_text(place)}" for name, place in (targets or {}).items()]


def _execute(flags: Json, sides: Callable[[RunSettings], Sequence[Target | Recorded]]) -> Outcome:
    with TemporaryDirectory() as folder, booting(), ThreadPoolExecutor(1) as thread:
        if not isinstance(cases := flags.get("cases"), str | Path | None):
            flags["cases"] = Path(folder, "cases.jsonl")
            flags["cases"].write_bytes(b"\n".join(map(encode, cases)))
        settings = RunSettings.from_flags(flags)
        run = partial(run_plan, make_plan(settings, sides(settings)))
        return thread.submit(copy_context().run, run).result() if _in_event_loop() else run()  # as in a notebook


def run_tier(
    tier: str, targets: Mapping[str, Place] | None = None, competitors: Mapping[str, str] | None = None, **flags: Any
) -> Run:
    """`flags` are those of the command, with underscores. A FAIL is returned; a refusal raises InputError."""

    def sides(settings: RunSettings) -> list[Target]:
        others = (parse_competitor(text, settings.dgem_repo or Path()) for text in _written_out(competitors))
        return [*named_targets(_written_out(targets), settings), *others]

    return load_run(str(_execute(flags | {"tier": tier}, sides).directory))


def compare(old: Place, new: Place, cases: Cases | None = None, **flags: Any) -> Run:
    places = {"old": _text(old), "new": _text(new)}
    outcome = _execute(flags | {"command": "compare", "cases": cases}, partial(parse_sides, places))
    return load_run(str(outcome.directory))


def record(target: Place, cases: Cases | None = None, **flags: Any) -> Run:
    outcome = _execute(flags | {"command": "record", "cases": cases}, partial(parse_sides, {"model": _text(target)}))
    return load_run(str(outcome.directory))


def sweep(targets: Mapping[str, Place] | None, cases: Cases, **flags: Any) -> pl.DataFrame:
    """The rows of matrix.csv."""
    outcome = _execute(flags | {"command": "sweep", "cases": cases}, partial(named_targets, _written_out(targets)))
    ledger = cast(Ledger, outcome.result)
    cells = ({model: cell.result for model, cell in case.cells.items()} for case in ledger.cases)
    return pl.DataFrame(
        [
            {"case_id": case.case_id, **row, "class": case.case_class}
            for case, row in zip(ledger.cases, cells, strict=True)
        ]
    )


def _in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
