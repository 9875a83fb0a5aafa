"""The Python interface: run a tier, and load a run as polars frames. docs/python.md describes it."""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from dgem_matrix.client.target import parse_competitor, parse_target
from dgem_matrix.flows.embedded import booting
from dgem_matrix.flows.runner import run_plan
from dgem_matrix.gates.judge import judge
from dgem_matrix.jsonio import Json, encode
from dgem_matrix.reports.summary import build_summary
from dgem_matrix.scoring.changed import ChangedCase, changed_cases
from dgem_matrix.scoring.rows import ROW_SCHEMA
from dgem_matrix.scoring.run import score_run
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.suites.plan import make_plan
from dgem_matrix.suites.settings import RunSettings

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
    scores = score_run(opened, opened.matrix(matrix))
    summary = json.loads(encode(build_summary(scores, judge(scores))))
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


def run_tier(tier: str, targets: Mapping[str, str], competitors: Mapping[str, str] | None = None, **flags: Any) -> Run:
    """`flags` are those of `dgem-matrix run`, with underscores. A FAIL is returned; a refusal raises InputError."""
    settings = RunSettings.from_flags({"tier": tier, **flags})
    parsed = [parse_target(f"{name}={url}") for name, url in targets.items()]
    parsed += [
        parse_competitor(f"{name}={url}", settings.dgem_repo or Path()) for name, url in (competitors or {}).items()
    ]
    with booting(), ThreadPoolExecutor(1) as thread:
        run = partial(run_plan, make_plan(settings, parsed))
        outcome = thread.submit(copy_context().run, run).result() if _in_event_loop() else run()  # as in a notebook
    return load_run(str(outcome.directory))


def _in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
