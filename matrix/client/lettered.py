"""A decision asked of a plain chat model: one question a request, as a lettered choice."""

import math
import re
from string import ascii_uppercase
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.client import openai
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import Answer, Reading, dig, number
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.systemone import data_url, too_wide
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.refusals import BAD_ANSWER, TRUNCATED

MAX_TOKENS = 4  # room for "**B**"; a model that reasons first needs #max_tokens
# A server that refuses one of these by name is asked without it from then on.
_OPTIONAL: dict[str, Json] = {"logprobs": {"logprobs": True, "top_logprobs": 20}, "temperature": {"temperature": 0}}
_END_OF_THOUGHT = "</think>"
_LETTER = re.compile(r"\W*(?i:(?:the )?(?:answer|option)(?: is)?\W+)?([A-Z])(?![^\W_]|['’]| [a-z])")
_AROUND = " \t\n*_([\"'`.):]"


def _options(question: Question) -> list[str]:
    if question.type == "score":
        return [as_text(level) for level in question.criteria]
    meanings = question.criteria or {}
    pairs = (
        (("yes", meanings.get("true")), ("no", meanings.get("false"))) if question.type == "noul" else meanings.items()
    )
    return [name if meaning in (None, name) else f"{name}: {as_text(meaning)}" for name, meaning in pairs]


def body(case: Case, target: Target, refused: frozenset[str] = frozenset()) -> Json:
    """For the case's first question. The input comes first, so that a server can reuse it for the next one."""
    words, question = wording("lettered"), case.questions[0]
    options = (
        f"{letter}. {' '.join(text.split())}" for letter, text in zip(ascii_uppercase, _options(question), strict=False)
    )
    parts = (
        f"{words['input']}\n{as_text(case.state)}",
        f"{words['question']} {as_text(question.instructions or words['untitled'])}",
        "\n".join([words["options"], *options]),
        words["ask"],
    )
    text = "\n\n".join(parts)
    images: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in case.images]
    messages: list[Json] = [
        {"role": "system", "content": "\n\n".join(filter(None, (words["system"], case.instructions)))},
        {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text},
    ]
    optional = {
        key: value for name, fields in _OPTIONAL.items() if name not in refused for key, value in fields.items()
    }
    return openai.body(target, messages, optional | {"max_tokens": target.options.max_tokens or MAX_TOKENS})


def _letter(token: Any) -> str:
    return str(dig(token, "token")).strip(_AROUND)


def _distribution(token: Any, labels: dict[str, str]) -> Answer | None:
    """Spellings of a letter, such as "B" and " B", add up. A letter outside the server's top 20 counts 0."""
    weights = dict.fromkeys(labels.values(), 0.0)
    rivals = dig(token, "top_logprobs")
    for rival in rivals if isinstance(rivals, list) else ():
        if _letter(rival) in labels and (logprob := number(dig(rival, "logprob"))) is not None:
            weights[labels[_letter(rival)]] += math.exp(min(logprob, 0))
    total = sum(weights.values())
    return {label: weight / total for label, weight in weights.items()} if total else None


def read_answer(question: Question, response: Any) -> Answer | None:
    """The probabilities where the model wrote its letter; if it wrote prose instead, those at its first token."""
    labels = dict(zip(ascii_uppercase, question.labels, strict=False))
    content, tokens = (dig(response, "choices", 0, part, "content") for part in ("message", "logprobs"))
    if not isinstance(content, str) or not content.strip() or ("<think>" in content and _END_OF_THOUGHT not in content):
        return None
    tokens = tokens if isinstance(tokens, list) else []
    ends = [index for index, token in enumerate(tokens) if _END_OF_THOUGHT in str(dig(token, "token"))]
    tokens = tokens[ends[-1] + 1 :] if ends else tokens
    written = _LETTER.match(content.rpartition(_END_OF_THOUGHT)[2])
    if written and written[1] in labels:
        token = next((token for token in tokens if _letter(token) == written[1]), None)
        return _distribution(token, labels) or labels[written[1]]
    return _distribution(dig(tokens, 0), labels)


async def _request(endpoint: Endpoint, case: Case) -> Reply:
    while True:
        refused = frozenset(endpoint.refused_parameters)
        reply = await endpoint.request(openai.PATH, body(case, endpoint.target, refused))
        named = {name for name in _OPTIONAL if name in str(reply.error).lower()} - refused
        if reply.status not in (400, 422) or not named:
            return reply
        endpoint.refused_parameters |= named


async def ask(endpoint: Endpoint, case: Case) -> Reading:
    if refusal := too_wide(case, endpoint.target):
        return refusal
    (question,), reply = case.questions, await _request(endpoint, case)
    done = openai.read(reply, endpoint)
    if done.status in (200, TRUNCATED) and (answer := read_answer(question, reply.body)):  # the letter is all we need
        return Reading(200, {question.id: answer}, reply.wall_ms)
    status = BAD_ANSWER if done.status == 200 else done.status
    return Reading(
        status, wall_ms=reply.wall_ms, error=done.error or "the answer names no option", passing=done.passing
    )
