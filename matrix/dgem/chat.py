"""dgem's chat route: the schema and the state travel as JSON text in two messages."""

import json
from typing import Any

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.target import Target
from dgem_matrix.dgem.systemone import read_answers, request_options
from dgem_matrix.jsonio import Json, dig, present
from dgem_matrix.protocols.base import Protocol, Request, with_images
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response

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
    system = jsonio.encode(schema | request_options(target)).decode()
    return {
        "model": target.options.model or "dgemma",
        "logprobs": True,
        "top_logprobs": 5,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": content}],
    }


def content_of(response: Any) -> Any:
    """The JSON inside the first choice; None if there is none."""
    try:
        return json.loads(dig(response, "choices", 0, "message", "content"))
    except ValueError, TypeError, RecursionError:
        return None


class DgemChat(Protocol):
    offers = frozenset({"rounds"})

    def encode(self, case: Case, target: Target) -> Request:
        questions = [question_schema(question) for question in case.questions]
        schema = present(instructions=case.instructions, samples=case.samples or 1, think=0, questions=questions)
        return Request(PATH, envelope(schema, with_images(state_text(case.state), case.images), target))

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        if (content := content_of(body)) is None:
            cut = dig(body, "choices", 0, "finish_reason") == "length"
            return Response(failure=Failure("truncated" if cut else "bad_answer", "the message is not JSON"))
        # Here a level is named by its text.
        return read_answers(case, content, lambda question: (str(_text(key)) for key in question.criteria))
