"""From outputs to graded trials, and from an earlier sweep's outputs to a new ledger."""

import secrets
from collections.abc import Sequence

from dgem_matrix import jsonio
from dgem_matrix.cases.golden.checks import check_keys, grade, grader_fingerprint
from dgem_matrix.cases.model import Case
from dgem_matrix.errors import GraderError, InputError
from dgem_matrix.redact import Redactor
from dgem_matrix.store.manifest import now
from dgem_matrix.sweep.ledger import CaseEntry, Cell, CheckOutcome, Ledger, Trial

_NAMES_SHOWN = 5
_HIDDEN = "an address or a key was taken out of this output, so it cannot be graded again"


def some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def case_entry(case: Case, cells: dict[str, Cell], redactor: Redactor) -> CaseEntry:
    return CaseEntry(
        case_id=case.id,
        input=redactor.value(case.state),
        checks=[f"{key}: {jsonio.encode(value).decode()}" for key, value in redactor.value(check_keys(case)).items()],
        case_fingerprint=jsonio.fingerprint(case.state),
        grader_fingerprint=grader_fingerprint(case),
        cells=cells,
    )


def graded(trial: Trial, case: Case, said: str, redactor: Redactor) -> Trial:
    """`said` is the output before it was redacted."""
    said, redact = said.encode(errors="replace").decode(), redactor.text
    checks, failure = [], None
    try:
        checks = [
            CheckOutcome(check=redact(each.check), passed=each.passed, detail=each.detail and redact(each.detail))
            for each in grade(case, said)
        ]
    except GraderError as error:
        failure = redact(str(error))
    return trial.model_copy(update={"checks": checks, "grader_error": failure, "redacted": said != trial.output})


def up_to_date(trial: Trial, case: Case, same_grader: bool, redactor: Redactor) -> Trial:
    """A stored trial under the checks that its case has now."""
    if trial.error or trial.output is None or (same_grader and not trial.grader_error):
        return trial
    if trial.redacted:
        return trial.model_copy(update={"checks": [], "grader_error": _HIDDEN})
    return graded(trial, case, trial.output, redactor)


def regrade(old: Ledger, cases: Sequence[Case], source: str) -> Ledger:
    earlier, redactor = {entry.case_id: entry for entry in old.cases}, Redactor()
    if old.only_fragile_of:  # it never asked the others
        cases = [case for case in cases if case.id in earlier] or cases
    if unknown := [case.id for case in cases if case.id not in earlier]:
        raise InputError(f"cannot regrade {source}: it has no outputs for {some(unknown)}. Run a new sweep")
    entries = [case_entry(case, {}, redactor) for case in cases]
    if changed := [new.case_id for new in entries if new.case_fingerprint != earlier[new.case_id].case_fingerprint]:
        raise InputError(f"cannot regrade {source}: the input of {some(changed)} changed. Run a new sweep")
    for case, entry in zip(cases, entries, strict=True):
        before = earlier[case.id]
        same = before.grader_fingerprint == entry.grader_fingerprint
        entry.input, entry.checks = before.input, before.checks if same else entry.checks  # those are redacted
        for model, cell in before.cells.items():
            entry.cells[model] = Cell(trials=[up_to_date(trial, case, same, redactor) for trial in cell.trials])
    fresh = {"key": secrets.token_hex(8), "finished": now(), "regraded_from": source, "cases": entries}
    return old.model_copy(update=fresh)
