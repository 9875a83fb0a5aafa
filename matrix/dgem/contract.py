"""The contract suite: does the server accept and refuse what it should?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from dgem_matrix.cases.model import Case
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import Result, Suite
from dgem_matrix.dgem import chat
from dgem_matrix.dgem.contract_calls import Call, calls, drawn_picture
from dgem_matrix.dgem.systemone import server_ms
from dgem_matrix.findings import Finding, Verdict, joined, listed
from dgem_matrix.jsonio import Json, dig, finite
from dgem_matrix.protocols.base import failure_of
from dgem_matrix.response import Failure
from dgem_matrix.suites.context import StepContext

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores


def _keys(value: Any) -> list[str]:
    return sorted(value) if isinstance(value, dict) else []


def _label(answer: Any) -> str | None:
    yes = finite(dig(answer, "noul"))
    decided = None if yes is None else "yes" if yes >= 0.5 else "no"
    label = dig(answer, "label") or dig(answer, "choice") or decided or dig(answer, "level")
    return label if isinstance(label, str) else None


def _probabilities(answer: Any) -> dict[str, float | None]:
    given = dig(answer, "probabilities")
    return {label: finite(given[label]) for label in _keys(given)}


def _observed(call: Call, reply: Reply) -> Json:
    if reply.error is not None:
        return {"error": reply.error}
    on_chat = call.path == chat.PATH
    content = chat.content_of(reply.body) if on_chat else reply.body
    top = {"top_keys": _keys(reply.body)} if on_chat else {}
    if content is None:
        return top | {"parse_error": "the message is not JSON"}
    answers = {id: content["answers"][id] for id in _keys(dig(content, "answers"))}
    return top | {
        "envelope_keys": _keys(content),
        "answers": {id: _keys(answer) for id, answer in answers.items()},
        "diagnostic_keys": _keys(dig(content, "diagnostics")),
        "reads": finite(dig(content, "diagnostics", "timing", "reads")),
        "denoise_ms": server_ms(content),
        "probabilities": {id: _probabilities(answer) for id, answer in answers.items()},
        "labels": {id: _label(answer) for id, answer in answers.items()},
    }


async def _record(context: StepContext) -> Json:
    async def check(call: Call) -> Json:
        async def send() -> tuple[Json, Failure | None]:
            reply = await context.endpoint.request(call.path, call.body)
            observed = {"server_timing": reply.headers.get("server-timing"), **_observed(call, reply)}
            labels = observed.get("labels", {})
            record: Json = {"status": reply.status, "expected_status": call.status}
            record |= {key: context.endpoint.redactor.value(value) for key, value in observed.items()}
            if call.labels:
                record |= {"expected_labels": call.labels, "wrong": labels != call.labels}
            elif reply.status == 200 and not any(labels.values()):
                record |= {"wrong": True}
            return record, failure_of(reply) if reply.error else None

        record: Json = await context.once(call.name, send)
        return record

    planned = calls(context.endpoint.target, drawn_picture())
    records = await context.each(planned, check)
    cases = {call.name: record for call, record in zip(planned, records, strict=True)}
    return {"kind": "contract", "target": context.step.target, "cases": cases}


class ContractCase(Result):
    status: int | str | None = None
    expected_status: int | None = None  # dgem's harness records none
    wrong: bool = False
    body: Any = None  # the start of a reply that was not JSON
    parse_error: Any = None

    @property
    def is_unreadable(self) -> bool:
        return self.status is None or (self.status == 200 and (self.body is not None or self.parse_error is not None))


class Replies(Result):
    cases: dict[str, ContractCase] = {}

    @property
    def is_empty(self) -> bool:
        return not self.cases


class Contract(Suite):
    needs = "dgem"
    place = 0
    result_type = Replies

    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        return len(calls(target, picture=""))

    async def record(self, context: StepContext) -> Json:
        return await _record(context)

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        """An expected status outranks the baseline's, so that a candidate never fails for the baseline's fault."""
        ours, theirs = (
            cast(Replies, scores.results.get((name, side or ""), Replies())).cases for side in (target, baseline)
        )
        replied = {call: case for call, case in ours.items() if not case.is_unreadable}
        wrong, unreadable = (
            [call for call, case in replied.items() if case.wrong],
            [call for call in ours if call not in replied],
        )
        unexpected = {call: case for call, case in replied.items() if case.expected_status not in (None, case.status)}
        differs = [
            call
            for call, case in replied.items()
            if case.expected_status is None and theirs.get(call, case).status != case.status
        ]
        detail = joined(
            listed("wrong", wrong),
            listed("status differs", differs),
            listed(
                "unexpected status",
                (f"{call} {one.status} (expected {one.expected_status})" for call, one in unexpected.items()),
            ),
            listed("no readable reply", unreadable),
        )
        crashed = any(isinstance(case.status, int) and case.status >= 500 for case in unexpected.values())
        only_rejects = not (wrong or unreadable or crashed)  # as an older server may
        return Finding(
            Verdict.FAIL if detail else Verdict.PASS, detail or "all cases as expected", spares_baseline=only_rejects
        )
