"""A recording beside today's cases: they pair one by one, and are graded by today's checks and labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.definition.suite import AnswerSuite
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.store.recording import Recording
from dgem_matrix.store.rows import Row
from dgem_matrix.suites.grading import graded_by
from dgem_matrix.text import some

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan


class NothingToPair(InputError):
    """The recording has none of the run's suites."""


def _answers_wanted(case: Case) -> int:
    return sum(question.expected is not None for question in case.questions) or 1


def _changes(cases: Mapping[str, Case], rows: list[Row]) -> dict[str, set[str]]:
    asked, held = {row["case"]: row.get("request") for row in rows}, Counter(row["case"] for row in rows)
    shared = asked.keys() & cases.keys()
    reworded = {id for id in shared if (asked[id], held[id]) != (request_digest(cases[id]), _answers_wanted(cases[id]))}
    return {"added": cases.keys() - shared, "removed": asked.keys() - shared, "reworded": reworded}


def _paired_receipt(plan: Plan, name: str, found: Json, is_same: bool, place: str) -> tuple[Json, dict[str, int]]:
    """Also counts the cases that are left out."""
    suite, cases = plan.matrix.with_answers[name], {case.id: case for case in plan.cases[name]}
    rows: list[Row] = found.get("cases") or []
    is_ours = found.get("kind") == "systemone" and all("case" in row and "status" in row for row in rows)
    if not is_same and not (is_ours and any("request" in row for row in rows)):
        raise InputError(f"{place} was made with other cases or wording in {name}, and cannot say which; make it again")
    if not is_ours and plan.clients.get(name) == "binary":
        return found, {}
    changes = {} if is_same else _changes(cases, rows if is_ours else [])
    left_out = set().union(*changes.values())
    kept = [
        suite.regrade(cases[row["case"]], row, is_same)
        for row in rows
        if is_ours and row["case"] in cases and row["case"] not in left_out
    ]
    kept = graded_by(plan.graders.get(name), cases, kept, plan.redactor)
    wanted = sum(map(_answers_wanted, cases.values()))
    if is_same and (held := len({row.get("id") for row in kept})) < wanted:
        raise InputError(f"{place} is damaged: it has {held} of the {wanted} answers to {name}")
    return found | {"cases": kept}, {how: len(ids) for how, ids in changes.items() if ids}


def paired(recording: Recording, plan: Plan, name: str, place: str) -> Recording:
    """Under its `name` in this run. Timings are not compared across time, so they are left out."""
    unpaired: dict[str, dict[str, int]] = {}
    receipts, sizes = {}, {}
    for step, found in recording.receipts.items():
        suite = plan.matrix.suites.get(step.suite)
        if step.suite not in plan.cases or suite is None or suite.stage == "alone":
            continue
        if isinstance(suite, AnswerSuite):
            if (client := recording.clients.get(step.suite) or "own") != plan.clients.get(
                step.suite, "own"
            ) and plan.targets:
                how = "through" if client == "binary" else "without"
                raise InputError(
                    f"{place} asked {step.suite} {how} the dgem binary, whose wording differs from our client's"
                )
            is_same = recording.case_digests.get(step.suite) == plan.case_digests[step.suite]
            found, changes = _paired_receipt(plan, step.suite, found, is_same, place)
            unpaired |= {step.suite: changes} if changes else {}
            sizes[step.suite] = len(plan.cases[step.suite])
            if found.get("cases") == []:
                continue
        receipts[step._replace(target=name)] = found
    lacking = sum(changes.get(how, 0) for changes in unpaired.values() for how in ("added", "reworded"))
    if not sizes:
        raise NothingToPair(f"{place} has no answers to {some(list(plan.cases))}; record the same cases on both sides")
    if lacking > sum(sizes.values()) / 2:
        raise InputError(
            f"{place} was made with other cases or wording: {lacking:,} of {sum(sizes.values()):,} do not pair"
        )
    absent = plan.cases.keys() - {step.suite for step in receipts}
    reasons = {
        suite: "timings are not compared across time"
        if plan.matrix.suites[suite].stage == "alone"
        else "not in the recording"
        for suite in sorted(absent)
    }
    source = recording.target.source and recording.target.source.model_copy(update={"unpaired": unpaired})
    update = {"name": name, "source": source, "not_applicable": reasons | recording.target.not_applicable}
    return replace(
        recording, target=recording.target.model_copy(update=update), receipts=receipts, case_digests=plan.case_digests
    )
