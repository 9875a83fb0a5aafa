"""A decision asked of a plain chat model: one question a request, as a lettered choice."""

import math
import re
from dataclasses import replace
from itertools import combinations
from string import ascii_uppercase
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.text import folded, without_reasoning
from dgem_matrix.cases.wording import wording
from dgem_matrix.client import openai
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import Answer, Reading, dig, number, top_label
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.systemone import data_url, too_wide
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.refusals import BAD_ANSWER, TRUNCATED

MAX_TOKENS = 4  # room for "**B**"; a model that reasons first needs #max_tokens
_OPTIONAL: dict[str, Json] = {"logprobs": {"logprobs": True, "top_logprobs": 20}, "temperature": {"temperature": 0}}
_REFUSALS = (400, 403, 422)
_HANDSHAKE = Case("handshake", "1 + 1 = 2", (Question("right", "noul"),))
_END_OF_THOUGHT = "</think>"
_LEAD_IN = r"\W{0,20}(?i:(?:the )?(?:(?:correct|right|best|final) )?(?:answer|option|choice)(?: is)?\W{1,20})?"
_LETTERS = (
    re.compile(r"(?s).*\\boxed\{(?:\\\w+\{)?[ (]*([A-Za-z])[ ).]*\}"),
    re.compile(_LEAD_IN + r"(?![AI] (?!is\b)[a-z])([A-Z])(?![^\W_]|['’]\w)"),  # not "A customer" or "I'm"
    re.compile(_LEAD_IN + r"([a-z])(?:\W*\Z|[.):]\s)"),
)
_AROUND = " \t\n*_([{\"'`.):]}"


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
    return str(dig(token, "token")).strip(_AROUND).upper()


def _distribution(token: Any, labels: dict[str, str]) -> dict[str, float] | None:
    """Spellings of a letter, such as "B" and " B", add up. A letter outside the server's top 20 counts 0."""
    weights = dict.fromkeys(labels.values(), 0.0)
    rivals = dig(token, "top_logprobs")
    for rival in rivals if isinstance(rivals, list) else ():
        if _letter(rival) in labels and (logprob := number(dig(rival, "logprob"))) is not None:
            weights[labels[_letter(rival)]] += math.exp(min(logprob, 0))
    total = sum(weights.values())
    return {label: weight / total for label, weight in weights.items()} if total else None


def _written(text: str, labels: dict[str, str]) -> str | None:
    """The letter that the reply gives, or that of the one option which it spells out."""
    for pattern in _LETTERS:
        if (match := pattern.match(text)) and match[1].upper() in labels:
            return match[1].upper()
    named = [letter for letter, label in labels.items() if folded(label) == folded(text.strip(_AROUND))]
    return named[0] if len(named) == 1 else None


def read_answer(question: Question, response: Any) -> Answer | None:
    """What the model wrote is its answer. The probabilities at that letter are kept if they agree with it."""
    labels = dict(zip(ascii_uppercase, question.labels, strict=False))
    names = labels if question.type != "score" else dict(zip(ascii_uppercase, _options(question), strict=False))
    if (letter := _written(without_reasoning(openai.said(response) or ""), names)) is None:
        return None
    tokens = dig(response, "choices", 0, "logprobs", "content")
    tokens = tokens if isinstance(tokens, list) else []
    ends = [index for index, token in enumerate(tokens) if _END_OF_THOUGHT in str(dig(token, "token"))]
    token = next((one for one in (tokens[ends[-1] + 1 :] if ends else tokens) if _letter(one) == letter), None)
    weighed = _distribution(token, labels)
    return weighed if weighed and top_label(weighed, question.labels) == labels[letter] else labels[letter]


async def _handshake(endpoint: Endpoint) -> frozenset[str] | None:
    """The fewest parameters without which a request of our own is taken. None if the server is failing.

    A case's own error cannot tell: it may quote the case.
    """
    for count in range(len(_OPTIONAL) + 1):
        for names in map(frozenset, combinations(_OPTIONAL, count)):
            reply = await endpoint.request(openai.PATH, body(_HANDSHAKE, endpoint.target, names))
            if reply.status not in _REFUSALS:
                return names if reply.error is None else None
    return frozenset()


async def _request(endpoint: Endpoint, case: Case) -> Reply:
    """The handshake is made only if a request is refused before any was taken."""
    refused = endpoint.refused_parameters
    reply = await endpoint.request(openai.PATH, body(case, endpoint.target, refused or frozenset()))
    if refused is not None or reply.status not in _REFUSALS:
        if endpoint.refused_parameters is None and reply.error is None:
            endpoint.refused_parameters = frozenset()
        return reply
    async with endpoint.handshake:
        if endpoint.refused_parameters is None and (found := await _handshake(endpoint)) is not None:
            endpoint.refused_parameters = found
            endpoint.on_refused_parameters(found)
    return await _request(endpoint, case) if endpoint.refused_parameters else reply


async def ask(endpoint: Endpoint, case: Case) -> Reading:
    if refusal := too_wide(case, endpoint.target):
        return refusal
    (question,), reply = case.questions, await _request(endpoint, case)
    done = openai.read(reply, endpoint)
    reading = Reading(200, wall_ms=reply.wall_ms, served_model=done.served_model, sent_at=done.sent_at)
    if done.status in (200, TRUNCATED) and (answer := read_answer(question, reply.body)):  # the letter is all we need
        return replace(reading, answers={question.id: answer})
    error = (done.error or "the answer names no option") + (f": {done.text}" if done.text else "")
    status = BAD_ANSWER if done.status == 200 else done.status
    return replace(reading, status=status, error=error[: limits.ERROR_CHARS], passing=done.passing)
