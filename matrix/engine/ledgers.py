"""A sweep's recordings as a ledger, and an earlier ledger under today's checks."""

import json
import secrets
from pathlib import Path
from typing import cast

from dgem_matrix import jsonio
from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading
from dgem_matrix.checks.grader import Grader
from dgem_matrix.checks.registry import check_keys, grader_fingerprint
from dgem_matrix.engine.graders import require_checks, with_grader
from dgem_matrix.engine.plan import Plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.redact import Redactor
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import SWEEP_SUITE, CaseEntry, Cell, Ledger, ModelEntry, Prompt, Trial, row_of, trial_of
from dgem_matrix.store.manifest import TargetEntry, now
from dgem_matrix.suites.grading import graded_by, regraded
from dgem_matrix.text import some

_NOT_ASKED = Trial(error="not asked: the sweep did not finish", refusal="error")


def _case_entry(case: Case, cells: dict[str, Cell], redactor: Redactor) -> CaseEntry:
    return CaseEntry(
        case_id=case.id,
        input=redactor.value(case.state),
        body=redactor.value(case.body),
        variables=redactor.value(dict(case.variables)),
        checks=[
            f"{key}: {jsonio.encode(value).decode()}" for key, value in redactor.value(check_keys(case.checks)).items()
        ],
        case_fingerprint=request_digest(case),
        grader_fingerprint=grader_fingerprint(case),
        cells=cells,
    )


def _prompt(target: TargetEntry) -> Prompt:
    plain = fingerprint({"template": None, "system": None})
    return Prompt(template=target.prompt, system=target.system, fingerprint=target.prompt_digest or plain)


def _model_entry(target: TargetEntry, shared: Prompt) -> ModelEntry:
    facts = target.model_dump(include={"model", "parameters", "address_digest", "adapter", "adapter_digest"})
    own = None if _prompt(target) == shared else _prompt(target)
    return ModelEntry(name=target.name, prompt=own, fingerprint=fingerprint(json.dumps(facts, sort_keys=True)), **facts)


def ledger_of(directory: RunDirectory, plan: Plan) -> Ledger:
    header, cases = directory.manifest.header, plan.cases[SWEEP_SUITE]
    trials, prompt = header.settings["trials"], _prompt(header.targets[0])
    cells = {case.id: {target.name: Cell(trials=[_NOT_ASKED] * trials) for target in header.targets} for case in cases}
    for step, found in directory.receipts():
        for row in found["cases"]:
            cells[row["case"]][step.target].trials[step.run - 1] = trial_of(row)
    return Ledger(
        key=directory.manifest.id,
        started=header.started or now(),
        finished=header.finished,
        only_fragile_of=plan.settings.only_fragile,
        trials=trials,
        prompt=prompt,
        models=[_model_entry(target, prompt) for target in header.targets],
        cases=[_case_entry(case, cells[case.id], plan.redactor) for case in cases],
    )


def regrade(old: Ledger, settings: RunSettings, source: str) -> Ledger:
    earlier = {entry.case_id: entry for entry in old.cases}
    cases, redactor = cases_for(old, settings), Redactor()
    grader = Grader(settings.grader, redactor, settings.timeout) if settings.grader else None
    cases = with_grader(cases, grader) if grader else cases
    require_checks(cases, settings.cases)
    if old.only_fragile_of:  # it never asked the others
        cases = [case for case in cases if case.id in earlier] or cases
    if unknown := [case.id for case in cases if case.id not in earlier]:
        raise InputError(f"cannot regrade {source}: it has no outputs for {some(unknown)}. Run a new sweep")
    entries = [_case_entry(case, {}, redactor) for case in cases]
    if changed := [new.case_id for new in entries if new.case_fingerprint != earlier[new.case_id].case_fingerprint]:
        raise InputError(f"cannot regrade {source}: the input of {some(changed)} changed. Run a new sweep")
    for case, entry in zip(cases, entries, strict=True):
        before = earlier[case.id]
        same = before.grader_fingerprint == entry.grader_fingerprint
        entry.input, entry.checks = before.input, before.checks if same else entry.checks  # those are redacted
        entry.body, entry.variables = before.body, before.variables
        for model, cell in before.cells.items():
            rows = [regraded(case, row_of(trial, before.grader_fingerprint), False) for trial in cell.trials]
            rows = graded_by(grader, {case.id: case}, rows, redactor)
            entry.cells[model] = Cell(trials=list(map(trial_of, rows)))
    fresh = {"key": secrets.token_hex(8), "finished": now(), "regraded_from": source, "cases": entries}
    return old.model_copy(update=fresh)


def cases_for(ledger: Ledger, settings: RunSettings) -> list[Case]:
    """Read as that sweep read them, under its prompts."""
    prompts = (ledger.prompt, *(model.prompt for model in ledger.models if model.prompt))
    templates = tuple(text for prompt in prompts for text in (prompt.template, prompt.system) if text)
    reading = Reading(**settings.columns, templates=templates, has_grader=bool(settings.grader), sample=settings.sample)
    return read_golden(cast(Path, settings.cases), reading)
