"""Reading one of a set of labels from a reply, be it prose or JSON."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from string import ascii_letters
from typing import Any

import regex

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
_SET_APART = re.compile(r"\W*[.:(—–-]|, (?!or\b)\w+ \w")  # as "Billing: ..." is, and "billing or shipping" is not
_WORD = re.compile(r"\w")
_HEAD = 20_000  # characters


def _plain(text: str) -> str:
    return folded(text.replace("_", " "))


@lru_cache(maxsize=16)
def _spellings(labels: tuple[str, ...]) -> tuple[dict[str, str], regex.Pattern[str]]:
    """Each label by its spellings, and a pattern for them as whole words, the longest first."""
    spellings = {_plain(label): label for label in labels}
    words = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    if set(labels) == set(_YES_NO):
        spellings |= {other: label for label, others in _YES_NO.items() for other in others}
        words += "|true|false"
    # Scripts without letter case may have no spaces either, so only cased letters and digits join a word.
    return spellings, regex.compile(rf"(?<![\p{{Ll}}\d])(?:{words})(?![\p{{Ll}}\d])")


def _values(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _values(item, name)
    else:
        yield key.lower(), _plain(as_text(value))


def _in_json(answer: str, spellings: Mapping[str, str]) -> set[str] | None:
    """The labels under a usual key, or else under any. None if it is no JSON object or list."""
    try:
        value = json_in(answer, strict=False)
        values = list(_values(value))
    except ValueError, GraderError, RecursionError:
        return None
    if not isinstance(value, dict | list):
        return None
    found = [(key, spellings[text]) for key, text in values if text in spellings]
    return {label for key, label in found if key in _LABEL_KEYS} or {label for _, label in found}


def _is_negated(text: str, start: int) -> bool:
    return _NEGATED.search(text, max(start - 20, 0), start) is not None


def _is_stated(text: str, start: int) -> bool:
    """Whether it comes right after words such as "the answer is"."""
    leads = _STATED.finditer(text, max(start - 30, 0), start)
    return any(not _WORD.search(text, lead.end(), start) for lead in leads)


def _in_prose(text: str, spellings: Mapping[str, str], pattern: regex.Pattern[str]) -> str | None:
    """The only label mentioned, or else the last that is stated, or else the one that opens the reply."""
    mentions = [one for one in pattern.finditer(text) if not _is_negated(text, one.start())]
    if not mentions:
        return None
    first = mentions[0]
    if len({spellings[one[0]] for one in mentions}) == 1:
        return spellings[first[0]]
    if stated := [one for one in mentions if _is_stated(text, one.start())]:
        return spellings[stated[-1][0]]
    opens = not _WORD.search(text, 0, first.start()) and _SET_APART.match(text, first.end())
    return spellings[first[0]] if opens else None


def read_label(answer: str, labels: tuple[str, ...]) -> str | None:
    """None if the reply names none, or several with nothing to say which it means."""
    spellings, pattern = _spellings(labels)
    text = _plain(answer[:_HEAD])
    if label := spellings.get(text) or spellings.get(text.strip(" .!*\"'`")):
        return label
    if (named := _in_json(answer, spellings)) is not None:
        return named.pop() if len(named) == 1 else None
    if all(len(label) == 1 and label in ascii_letters for label in labels):
        letter = written_letter(answer.strip()) or ""
        return spellings.get(letter.lower())
    return _in_prose(text, spellings, pattern)


class Label(Check):
    shape = Needle

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        found = read_label(response.answer, case.labels)
        if found is None:
            fault = "the reply names no one label"
        else:
            fault = "" if _plain(found) == _plain(self.value) else f"the reply says {found}"
        yield result_of(f"label {self.value}", fault)
