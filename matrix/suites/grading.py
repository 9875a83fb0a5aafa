"""From a chat response to its row: graded by the case's checks, and later by the user's own grader."""

from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import cast

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.checks.base import CheckResult
from dgem_matrix.checks.grader import GRADER, Grader
from dgem_matrix.checks.label import NO_LABEL, read_label
from dgem_matrix.checks.registry import grader_fingerprint
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import as_text, present
from dgem_matrix.protocols.completion import unfinished_answer
from dgem_matrix.redact import PLACEHOLDER, Redactor
from dgem_matrix.response import Failure, Response
from dgem_matrix.store.rows import UNGRADABLE, Row, failed, response_in

_GRADE = ("status", "error", "refusal", "actual", "accurate", "grader", "checks", "failed_checks", "grader_error")
_OF_THE_CASE = ("critical", "unchecked")
_PENDING = ""  # in place of the checks' fingerprint, until the user's grader has spoken


def _not_graded(cause: str) -> Row:
    return failed(Failure("bad_answer", cause)) | {"grader_error": cause}


def _without(row: Row, keys: Collection[str]) -> Row:
    return cast(Row, {key: value for key, value in row.items() if key not in keys})


def _grade_withdrawn(row: Row, cause: str) -> Row:
    return _without(row, _GRADE) | _not_graded(cause)


def _label(case: Case) -> str | None:
    """If that is its only check, reports show the labels themselves."""
    return str(case.checks[0].value) if [check.key for check in case.checks] == ["label"] else None


def _verdict(case: Case, results: list[CheckResult], response: Response, grader: str) -> Row:
    missed = "; ".join(check for check, passed, _ in results if not passed)
    actual = "fail" if missed else "pass"
    if _label(case):
        actual = read_label(response.answer, case.labels) or NO_LABEL
    grade: Row = {"actual": actual, "accurate": not missed, "failed_checks": missed or None}
    return grade | {"status": 200, "checks": results, "grader": grader}


def _has_grader(case: Case) -> bool:
    return any(check.key == GRADER for check in case.checks)


def graded(case: Case, response: Response, redactor: Redactor) -> Row:
    """Before the text is redacted: with the key `EMPTY`, "the cart is empty" must still pass."""
    failure = response.failure
    has_replied = failure is None or failure.kind in ("truncated", "bad_answer")
    if has_replied and not case.checks:
        return {"status": 200}  # with nothing to grade, a reply that is cut off or empty is compared as it is
    if failure:
        return failed(failure)
    try:
        results = [result for check in case.checks for result in check.grade(case, response)]
    except GraderError as error:
        return _not_graded(redactor.text(str(error)))
    redacted = [CheckResult(redactor.text(check), passed, redactor.text(detail)) for check, passed, detail in results]
    return _verdict(case, redacted, response, _PENDING if _has_grader(case) else grader_fingerprint(case))


def _about(case: Case) -> Row:
    asked: Row = {"id": case.id, "case": case.id, "qid": "checks", "request": request_digest(case)}
    asked |= {"subset": case.subset, "expected": _label(case) or "pass", "input_chars": len(as_text(case.state))}
    return asked | cast(Row, present(critical=case.critical or None, unchecked=not case.checks or None))


def _lost_a_secret(row: Row) -> bool:
    return bool(PLACEHOLDER.search(as_text([row.get("output"), row.get("tool_calls")])))


def regraded(case: Case, row: Row, same_cases: bool) -> Row:
    """Under the case's checks of today."""
    has_reply = row.get("output") is not None or "tool_calls" in row or row.get("unchecked")
    is_whole = row.get("status") == 200 or "grader_error" in row
    row, grader = _without(row, _OF_THE_CASE) | _about(case), grader_fingerprint(case)
    if not (has_reply and is_whole and case.checks):
        return row
    response = response_in(row)
    if row.get("grader") == grader:
        return row if "actual" in row else row | _verdict(case, row["checks"], response, grader)
    if _lost_a_secret(row):
        return row if same_cases else _grade_withdrawn(row, UNGRADABLE)
    return _without(row, _GRADE) | graded(case, replace(response, failure=unfinished_answer(response)), Redactor())


def awaits_grader(case: Case, row: Row) -> bool:
    return _has_grader(case) and row.get("status") == 200 and not row.get("grader")


def with_grade(case: Case, row: Row, grade: Future[CheckResult], redactor: Redactor) -> Row:
    """Waits for the user's grader."""
    try:
        check, passed, detail = grade.result()
    except GraderError as error:
        return _grade_withdrawn(row, str(error))
    results = [*row["checks"], CheckResult(check, passed, redactor.text(detail))]
    return row | _verdict(case, results, response_in(row), grader_fingerprint(case))


def graded_by(grader: Grader | None, cases: Mapping[str, Case], rows: list[Row], redactor: Redactor) -> list[Row]:
    """Stored rows, before any request."""
    waiting = {place: cases[row["case"]] for place, row in enumerate(rows) if awaits_grader(cases[row["case"]], row)}
    if grader is None:
        done = {place: _grade_withdrawn(rows[place], "the grader was not run") for place in waiting}
    else:
        started = {place: grader.start(case, response_in(rows[place])) for place, case in waiting.items()}
        done = {place: with_grade(case, rows[place], started[place], redactor) for place, case in waiting.items()}
    return [done.get(place, row) for place, row in enumerate(rows)]
