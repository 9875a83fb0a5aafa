"""Reading one of a set of labels from a reply, be it prose or JSON."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from dgem_matrix.checks.base import Check, CheckResult, Needle, result_of
from dgem_matrix.checks.structure import json_in
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import as_text
from dgem_matrix.response import Response
from dgem_matrix.text import folded, written_letter

NO_LABEL = "(no label)"
_YES_NO = {"yes": ("y", "true", "1"), "no": ("n", "false", "0")}
_LABEL_KEYS = ("label", "answer", "category", "class", "intent", "result")
_STATED = re.compile(r"\b(?:label|answer|category|class|classification|intent|sentiment)\W{0,3}(?:is|:|=)")
_NEGATED = re.compile(r"(?:\bnot|n't|\brather than|\binstead of|\bnor)(?: an?| about| the)? \W?\Z")
_HEAD = 20_000  # characters


def _plain(text: str) -> str:
    return folded(text.replace("_", " "))


@lru_cache(maxsize=16)
def _spellings(labels: tuple[str, ...]) -> tuple[dict[str, str], re.Pattern[str]]:
    """Each label by its spellings, and a pattern for them as whole words, the longest first."""
    spellings = {_plain(label): label for label in labels}
    words = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    if set(labels) == set(_YES_NO):
        spellings |= {other: label for label, others in _YES_NO.items() for other in others}
        words += "|true|false"
    return spellings, re.compile(rf"(?<![a-z0-9])(?:{words})(?![a-z0-9])")


def _values(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _values(item, name)
    else:
        yield key.lower(), _plain(as_text(value))


def _in_json(answer: str, spellings: Mapping[str, str]) -> set[str] | None:
    """None if it is no JSON object or list."""
    try:
        value = json_in(answer, strict=False)
        found = [(key, spellings[text]) for key, text in _values(value) if text in spellings]
    except (ValueError, GraderError, RecursionError):
        return None
    return (
        ({label for key, label in found if key in _LABEL_KEYS} or {label for _, label in found})
        if isinstance(value, dict | list)
        else None
    )


def read_label(answer: str, labels: tuple[str, ...]) -> str | None:
    """None if the reply names none, or several with nothing to say which it means."""
    spellings, pattern = _spellings(labels)
    text = _plain(answer[:_HEAD])
    if label := spellings.get(text) or spellings.get(text.strip(" .!*\"'`")):
        return label
    if (named := _in_json(answer, spellings)) is not None:
        return named.pop() if len(named) == 1 else None
    if all(len(label) == 1 and label.isalpha() for label in labels):
        return spellings.get((written_letter(answer.strip()) or "").lower())
    mentions = [
        one for one in pattern.finditer(text) if not _NEGATED.search(text, max(one.start() - 20, 0), one.start())
    ]
    if len({spellings[one[0]] for one in mentions}) == 1:
        return spellings[mentions[0][0]]
    stated = [
        one
        for one in mentions
        for lead in _STATED.finditer(text, max(one.start() - 30, 0), one.start())
        if not re.search(r"\w", text[lead.end() : one.start()])
    ]
    leading = [
        one
        for one in mentions[:1]
        if not re.search(r"\w", text[: one.start()]) and re.match(r"\W*[.:(—–-]|, (?!or\b)\w+ \w", text[one.end() :])
    ]
    return spellings[(stated or leading)[-1][0]] if stated or leading else None


class Label(Check):
    shape = Needle

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        found = read_label(response.answer, case.labels)
        yield result_of(
            f"label {self.value}",
            "" if found == self.value else f"the reply says {found}" if found else "the reply names no one label",
        )
