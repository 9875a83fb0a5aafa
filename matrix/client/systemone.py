"""POST /v1/systemone."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import Answer, Reading, dig, failed, read_distribution, read_noul, server_ms
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json
from dgem_matrix.refusals import NOT_SENT

PATH = "/v1/systemone"


def data_url(image: Path) -> str:
    return f"data:{mimetypes.guess_type(image)[0]};base64,{base64.b64encode(image.read_bytes()).decode()}"


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def body(case: Case, target: Target) -> Json:
    questions = {q.id: present(type=q.type, instructions=q.instructions, criteria=q.criteria) for q in case.questions}
    return present(
        model=target.options.model,
        state=case.state,
        questions=questions,
        instructions=case.instructions,
        samples=case.samples if target.is_dgem else None,
        images=[data_url(image) for image in case.images] or None,
        **target.request_options,
    )


def too_wide(case: Case, target: Target) -> Reading | None:
    widest = max(len(question.labels) for question in case.questions)
    if widest <= target.max_options:
        return None
    hint = "; `via: adapter` splits them" if target.is_dgem else ""
    return Reading(NOT_SENT, error=f"{widest} options, and this target takes {target.max_options}{hint}")


def _read(question: Question, answer: Any) -> Answer | None:
    if question.type == "noul":
        return read_noul(answer)
    return read_distribution(answer, {label: label for label in question.labels})


def read_answers(case: Case, response: Any) -> dict[str, Answer]:
    return {q.id: answer for q in case.questions if (answer := _read(q, dig(response, "answers", q.id))) is not None}


async def ask(endpoint: Endpoint, case: Case) -> Reading:
    if refusal := too_wide(case, endpoint.target):
        return refusal
    reply = await endpoint.request(PATH, body(case, endpoint.target))
    if reply.error is not None:
        return failed(reply)
    return Reading(200, read_answers(case, reply.body), reply.wall_ms, server_ms(reply.body))
