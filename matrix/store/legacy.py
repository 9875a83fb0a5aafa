"""What earlier releases and dgem's harness stored, turned into today's shapes. No other module knows those formats.

Keys that a model has gained since have defaults, and need nothing here.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.definition.suite import Suite
from dgem_matrix.jsonio import Json, encode, fingerprint, present
from dgem_matrix.response import Failure, FailureKind, Response
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import FOLDER, Journal
from dgem_matrix.store.ledger import SWEEP_SUITE, Ledger, Prompt, Trial, row_of
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Header, Source, Step
from dgem_matrix.store.reference import PINNED, Reference
from dgem_matrix.store.rows import Row, cause_of, receipt
from dgem_matrix.store.summary import Brief, GateBlock

UNDATED = "0000-00-00T00:00:00+00:00"
_DAY = re.compile(r"(?<!\d)(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_TIME_OF_DAY = re.compile(r"(?<![^\W_])([01]\d|2[0-3])([0-5]\d)(?![^\W_])")
_RANGE = re.compile(r"acc [\d.]+; reference ([01]\.\d+)[–-]([01]\.\d+)")


def matrix_copy(stored: Json, kinds: Mapping[str, type[Suite]]) -> Json:
    """Format 1 gave every suite the keys of every kind."""
    suites = {
        name: {key: value for key, value in suite.items() if key in kinds[suite["kind"]].model_fields}
        for name, suite in stored["suites"].items()
    }
    return stored | {"suites": suites}


def add_requests(directory: RunDirectory, receipts: Mapping[Step, Json]) -> None:
    """The rows of format 1 have no fingerprints, but its copy of the cases gives them."""
    if directory.manifest.format > 1:
        return
    for suite in {step.suite for step in receipts}:
        digests = {id: request_digest(case) for id, case in directory.cases(suite).items()}
        for step, found in receipts.items():
            for row in found["cases"] if step.suite == suite and found.get("kind") == "systemone" else ():
                row |= present(request=digests.get(row.get("case")))


def source_of(reference: Reference) -> Source:
    run_ids = [str(source.get("run_id")) for source in reference.sources]
    return Source(run_ids=run_ids, recorded=reference.created, stored_grades=True)


def _response(reading: Json) -> Response:
    status, error = reading["status"], reading["error"]
    kind = cast(FailureKind, status if status == "bad_answer" else cause_of({"status": status, "error": error}))
    failure = None if status == 200 else Failure(kind, error, status if isinstance(status, int) else None)
    return Response(reading["answers"], failure=failure, wall_ms=reading["wall_ms"], server_ms=reading["server_ms"])


def upgrade_to_resume(directory: RunDirectory) -> None:
    """Format 1 journalled decisions in another shape, and kept `max_tokens` among a target's options only."""
    if directory.manifest.format != 1:
        return
    for target in directory.manifest.header.targets:
        target.parameters = present(max_tokens=target.options.get("max_tokens"))
    for file in (directory.path / FOLDER).glob("*.jsonl"):
        with Journal(directory.path, file.stem) as journal:
            entries = [
                (key, _response(value) if "passing" in value else value) for key, value in journal.entries.items()
            ]
        Location(file).write(b"\n".join(map(encode, entries)))


def sweep_receipts(ledger: Ledger, folder: Path) -> dict[Step, Json]:
    """A sweep with a ledger and no manifest. If it was killed, its later answers are in one journal."""
    with Journal(folder, f"sweep-{ledger.key}") as journal:
        later = journal.entries
    if not later:
        journal.discard()
    rows: dict[Step, list[Row]] = defaultdict(list)
    for case in ledger.cases:
        for model, cell in case.cells.items():
            for run, trial in enumerate(cell.trials, 1):
                grader, stored = later.get(f"{model}/{run}/{case.case_id}", (case.grader_fingerprint, trial))
                row = row_of(Trial.model_validate(stored), grader)
                rows[Step(SWEEP_SUITE, model, run)].append(row | {"case": case.case_id})
    return {step: receipt(step, found) for step, found in rows.items()}


def _digest(prompt: Prompt) -> str | None:
    return prompt.fingerprint if prompt.template or prompt.system else None


def sweep_header(ledger: Ledger, today: Header) -> Header:
    """What such a sweep recorded of its plan. The rest is taken to be as it is `today`."""
    facts = {"parameters", "address_digest", "adapter"}
    targets = [
        today.target(model.name).model_copy(
            update=model.model_dump(include=facts)
            | {"prompt_digest": _digest(model.prompt or ledger.prompt)}
            | {"options": present(**today.target(model.name).options | {"model": model.model})}
        )
        for model in ledger.models
    ]
    digests = {SWEEP_SUITE: fingerprint(sorted((case.case_id, case.case_fingerprint) for case in ledger.cases))}
    return today.model_copy(update={"targets": targets, "case_digests": digests, "settings": {"trials": ledger.trials}})


def stated_range(summary: Brief, gate: GateBlock) -> tuple[float, float] | None:
    """Before gates had a `range`, a summary held it only in their detail, or as the change since a reference."""
    if stated := _RANGE.match(gate.detail):
        return float(stated[1]), float(stated[2])
    change, accuracy = (
        summary.changes.get(gate.target, {}).get(gate.gate),
        summary.suites[gate.gate][gate.target].accuracy,
    )
    if change is None or change.against != PINNED or change.change_in_accuracy is None or accuracy is None:
        return None
    level = round(min(max(accuracy - change.change_in_accuracy, 0), 1), 4)
    return level, level


def time_in_names(names: str) -> str:
    """A v1 summary holds no time, so its run id or its path has to tell."""
    if not (day := _DAY.search(names)):
        return UNDATED
    clock = _TIME_OF_DAY.search(names, day.end())
    return f"{'-'.join(day.groups())}T{':'.join(clock.groups()) if clock else '00:00'}:00+00:00"
