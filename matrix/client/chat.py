"""dgem's chat route: the schema and the state travel as JSON text in two messages."""

import json
from typing import Any

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import Answer, Reading, dig, failed, read_distribution, read_noul, server_ms
from dgem_matrix.client.systemone import data_url, present, too_wide
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json
from dgem_matrix.refusals import BAD_ANSWER, TRUNCATED

PATH = "/v1/chat/completions"


def _text(value: Any) -> str | None:
    return None if value is None else jsonio.as_text(value)


def question_schema(question: Question) -> Json:
    common = present(id=question.id, type=question.type, instructions=_text(question.instructions))
    if question.type == "noul":
        return common | present(type="boolean", criteria=question.criteria)
    if question.type == "choice":
        options = [present(name=name, description=_text(meaning)) for name, meaning in question.criteria.items()]
        return common | {"options": options}
    return common | {"levels": [_text(level) for level in question.criteria]}


def state_text(state: Any) -> str:
    """Written as the dgem binary writes it, because the model reads these very bytes."""
    document = state if isinstance(state, dict | list) else {"state": state}
    text = json.dumps(document, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return text.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026")


def envelope(schema: Json, content: str | list[Json], target: Target) -> Json:
    system = jsonio.encode(schema | target.request_options).decode()
    return {
        "model": target.options.model or "dgemma",
        "logprobs": True,
        "top_logprobs": 5,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": content}],
    }


def body(case: Case, target: Target) -> Json:
    questions = [question_schema(question) for question in case.questions]
    schema = present(instructions=case.instructions, samples=case.samples or 1, think=0, questions=questions)
    text = state_text(case.state)
    images: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in case.images]
    return envelope(schema, [*images, {"type": "text", "text": text}] if images else text, target)


def content_of(response: Any) -> Any:
    """The JSON inside the first choice; None if there is none."""
    try:
        return json.loads(dig(response, "choices", 0, "message", "content"))
    except (ValueError, TypeError, RecursionError):
        return None


def _read(question: Question, answer: Any) -> Answer | None:
    if question.type == "noul":
        return read_noul(answer)
    keys = (str(_text(key)) for key in question.criteria)  # here a level is named by its text
    return read_distribution(answer, dict(zip(keys, question.labels, strict=True)))


async def ask(endpoint: Endpoint, case: Case) -> Reading:
    if refusal := too_wide(case, endpoint.target):
        return refusal
    reply = await endpoint.request(PATH, body(case, endpoint.target))
    if reply.error is not None:
        return failed(reply)
    content = content_of(reply.body)
    if content is None:
        cut = dig(reply.body, "choices", 0, "finish_reason") == "length"
        return Reading(TRUNCATED if cut else BAD_ANSWER, wall_ms=reply.wall_ms, error="the message is not JSON")
    answers = {q.id: found for q in case.questions if (found := _read(q, dig(content, "answers", q.id))) is not None}
    return Reading(200, answers, reply.wall_ms, server_ms(content))
