"""A decision asked of a plain chat model: one question a request, as a lettered choice."""

import math
import re
from string import ascii_uppercase
from typing import Any

from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, as_text, dig, finite
from dgem_matrix.protocols.base import with_images
from dgem_matrix.response import Answer, top_label
from dgem_matrix.text import folded

MAX_TOKENS = 4  # room for "**B**"; a model that reasons first needs #max_tokens
LETTERS = len(ascii_uppercase)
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


def messages(case: Case, target: Target) -> list[Json]:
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
    plain = [
        {"role": "system", "content": "\n\n".join(filter(None, (words["system"], case.instructions)))},
        {"role": "user", "content": "\n\n".join(parts)},
    ]
    system, user = wrap(plain, target.prompt, target.system)
    return [system, user | {"content": with_images(user["content"], case.images)}]


def _letter(token: Any) -> str:
    return str(dig(token, "token")).strip(_AROUND).upper()


def _distribution(token: Any, labels: dict[str, str]) -> dict[str, float] | None:
    """Spellings of a letter, such as "B" and " B", add up. A letter outside the server's top 20 counts 0."""
    weights = dict.fromkeys(labels.values(), 0.0)
    rivals = dig(token, "top_logprobs")
    for rival in rivals if isinstance(rivals, list) else ():
        if _letter(rival) in labels and (logprob := finite(dig(rival, "logprob"))) is not None:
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


def read_answer(question: Question, text: str, tokens: Any) -> Answer | None:
    """What the model wrote is its answer. The probabilities at that letter are kept if they agree with it."""
    labels = dict(zip(ascii_uppercase, question.labels, strict=False))
    names = labels if question.type != "score" else dict(zip(ascii_uppercase, _options(question), strict=False))
    if (letter := _written(text, names)) is None:
        return None
    tokens = tokens if isinstance(tokens, list) else []
    ends = [index for index, token in enumerate(tokens) if _END_OF_THOUGHT in str(dig(token, "token"))]
    token = next((one for one in (tokens[ends[-1] + 1 :] if ends else tokens) if _letter(one) == letter), None)
    weighed = _distribution(token, labels)
    return weighed if weighed and top_label(weighed, question.labels) == labels[letter] else labels[letter]
