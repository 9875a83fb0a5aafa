"""The contract suite: does the server accept and refuse what it should?"""

from typing import Any

from dgem_matrix.client import chat
from dgem_matrix.client.reading import dig, number, server_ms
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_passing
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.contract_calls import Call, calls
from dgem_matrix.suites.work import Work


def _keys(value: Any) -> list[str]:
    return sorted(value) if isinstance(value, dict) else []


def _label(answer: Any) -> str | None:
    yes = number(dig(answer, "noul"))
    decided = None if yes is None else "yes" if yes >= 0.5 else "no"
    label = dig(answer, "label") or dig(answer, "choice") or decided or dig(answer, "level")
    return label if isinstance(label, str) else None


def _probabilities(answer: Any) -> dict[str, float | None]:
    given = dig(answer, "probabilities")
    return {label: number(given[label]) for label in _keys(given)}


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
        "reads": number(dig(content, "diagnostics", "timing", "reads")),
        "denoise_ms": server_ms(content),
        "probabilities": {id: _probabilities(answer) for id, answer in answers.items()},
        "labels": {id: _label(answer) for id, answer in answers.items()},
    }


async def run(work: Work) -> Json:
    async def check(call: Call) -> Json:
        async def send() -> tuple[Json, str | None]:
            reply = await work.endpoint.request(call.path, call.body)
            observed = {"server_timing": reply.headers.get("server-timing"), **_observed(call, reply)}
            labels = observed.get("labels", {})
            record: Json = {"status": reply.status, "expected_status": call.status}
            record |= {key: work.endpoint.redactor.value(value) for key, value in observed.items()}
            if call.labels:
                record |= {"expected_labels": call.labels, "wrong": labels != call.labels}
            elif reply.status == 200 and not any(labels.values()):
                record |= {"wrong": True}
            return record, reply.error if is_passing(reply) else None

        record: Json = await work.once(call.name, send)
        return record

    planned = calls(work.endpoint.target)
    records = await work.each(planned, check)
    cases = {call.name: record for call, record in zip(planned, records, strict=True)}
    return {"kind": "contract", "target": work.step.target, "cases": cases}
