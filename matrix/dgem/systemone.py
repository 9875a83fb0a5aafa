"""POST /v1/systemone, which dgem and its competitors serve."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.target import Options, Target
from dgem_matrix.jsonio import Json, dig, finite, present
from dgem_matrix.protocols.base import Protocol, Request, data_url
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Answer, Response

PATH = "/v1/systemone"


def server_ms(body: Any) -> float | None:
    given = finite(dig(body, "diagnostics", "timing", "total_ms")) or finite(dig(body, "latency_ms"))
    return round(given, 2) if given is not None and given >= 0 else None


def read_noul(answer: Any) -> Answer | None:
    stated = dig(answer, "label") if dig(answer, "label") in ("yes", "no") else None
    for value in (dig(answer, "noul"), dig(answer, "probabilities", "true"), dig(answer, "probabilities", "yes")):
        if (yes := finite(value)) is not None:
            shares = {"yes": min(max(yes, 0.0), 1.0), "no": 1 - min(max(yes, 0.0), 1.0)}
            return stated if stated and shares[stated] < 0.5 else shares
    return stated


def read_distribution(answer: Any, labels: Mapping[str, str]) -> Answer | None:
    """`labels` maps the server's keys to ours. Missing ones count 0 and unknown ones are ignored."""
    given, chosen = dig(answer, "probabilities"), dig(answer, "choice") or dig(answer, "level")
    stated = labels.get(chosen) if isinstance(chosen, str) else None
    if isinstance(given, dict):
        weights = {label: finite(given.get(key) or 0) for key, label in labels.items()}
        usable = {label: weight for label, weight in weights.items() if weight is not None and weight >= 0}
        if len(usable) < len(weights):
            return None
        contradicted = stated is not None and usable[stated] < max(usable.values())  # a caller acts on what is stated
        if (total := math.fsum(usable.values())) > 0 and not contradicted:
            return {label: weight / total for label, weight in usable.items()}
    return stated


def read_answers(case: Case, content: Any, keys_of: Callable[[Question], Iterable[str]]) -> Response:
    """`keys_of` gives the server's name for each of a question's labels."""
    answers = {}
    for question in case.questions:
        given = dig(content, "answers", question.id)
        if question.type == "noul":
            answer = read_noul(given)
        else:
            answer = read_distribution(given, dict(zip(keys_of(question), question.labels, strict=True)))
        if answer is not None:
            answers[question.id] = answer
    return Response(answers, server_ms=server_ms(content))


class PromptOptions(Options):
    layout: Literal["document_first", "schema_first"] | None = None
    isolate: Literal["auto", "noul", "none", "all"] | None = None


def request_options(target: Target) -> Json:
    return target.options.model_dump(include={"layout", "isolate"}, exclude_none=True) | target.parameters


class SystemOne(Protocol):
    offers = frozenset({"decisions", "timing"})
    options = PromptOptions
    token_variable = "DGEM_MATRIX_TOKEN"
    averages_samples = False

    def base_path(self, path: str) -> str:
        return path.removesuffix("/v1")

    def encode(self, case: Case, target: Target) -> Request:
        questions = {
            q.id: present(type=q.type, instructions=q.instructions, criteria=q.criteria) for q in case.questions
        }
        body = present(
            model=target.options.model,
            state=case.state,
            questions=questions,
            instructions=case.instructions,
            samples=case.samples if self.averages_samples else None,
            images=[data_url(image) for image in case.images] or None,
        )
        return Request(PATH, body | request_options(target))

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        return read_answers(case, body, lambda question: question.labels)
