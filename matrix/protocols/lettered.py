"""A decision asked of a plain chat model: one question a request, as a lettered choice."""

import math
from itertools import accumulate
from string import ascii_uppercase

from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.protocols.base import with_images
from dgem_matrix.response import Answer, Response, Token, top_label
from dgem_matrix.text import folded, written_letter

MAX_TOKENS = 4  # room for "**B**"; a model that reasons first needs #max_tokens
LETTERS = len(ascii_uppercase)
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
    *earlier, user = wrap(plain, target.prompt, target.system)
    return [*earlier, user | {"content": with_images(user["content"], case.images)}]


def _letter(token: str) -> str:
    return token.strip(_AROUND).upper()


def _distribution(token: Token, labels: dict[str, str]) -> dict[str, float] | None:
    """Spellings of a letter, such as "B" and " B", add up. A letter outside the server's top 20 counts 0."""
    weights = dict.fromkeys(labels.values(), 0.0)
    for rival, logprob in token.rivals.items():
        if _letter(rival) in labels:
            weights[labels[_letter(rival)]] += math.exp(logprob)
    total = sum(weights.values())
    return {label: weight / total for label, weight in weights.items()} if total else None


def _written(text: str, labels: dict[str, str]) -> str | None:
    """The letter that the reply gives, or that of the one option which it spells out."""
    named = [letter for letter, label in labels.items() if folded(label) == folded(text.strip(_AROUND))]
    return written_letter(text, labels) or (named[0] if len(named) == 1 else None)


def _of_the_answer(response: Response, tokens: list[Token]) -> list[Token]:
    """vLLM and SGLang also list the tokens of the reasoning."""
    if not response.reasoning and response.answer == response.text:
        return tokens
    start = "".join(token.text for token in tokens).rfind(response.answer.strip())
    ends = accumulate(len(token.text) for token in tokens)
    return [token for token, end in zip(tokens, ends, strict=True) if end > start >= 0]


def read_answer(question: Question, response: Response, tokens: list[Token]) -> Answer | None:
    """What the model wrote is its answer. The probabilities at that letter are kept if they agree with it."""
    labels = dict(zip(ascii_uppercase, question.labels, strict=False))
    names = labels if question.type != "score" else dict(zip(ascii_uppercase, _options(question), strict=False))
    if (letter := _written(response.answer, names)) is None:
        return None
    token = next((one for one in _of_the_answer(response, tokens) if _letter(one.text) == letter), None)
    weighed = token and _distribution(token, labels)
    return weighed if weighed and top_label(weighed, question.labels) == labels[letter] else labels[letter]
