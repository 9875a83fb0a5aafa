"""Checks on the text of an answer."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from dgem_matrix.checks import patterns
from dgem_matrix.checks.base import Check, CheckResult, Filled, Scalar, Texts, one_or_more, result_of
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response
from dgem_matrix.text import composed, folded, written_letter

_SIGNED = re.compile(r"(?<=(?<![^\W_])[-−.])\d|(?<=(?<![^\W_])[-−][$€£])\d")  # in "10-42" the dash is no sign


def _joined(text: str, at: int) -> bool:
    """Whether a cut before `at` splits a word or a number. Scripts without letter case may have no spaces either."""
    if not 0 < at < len(text):
        return False
    if all(letter.isdigit() or letter.islower() for letter in text[at - 1 : at + 1]):
        return True
    if re.search(r"\d[.,/]\d", text[max(at - 2, 0) : at + 2]):
        return True
    return _SIGNED.search(text, at, at + 1) is not None


def _begins_with_words(text: str, words: str) -> bool:
    return text.startswith(words) and not _joined(text, len(words))


def _holds_words(text: str, words: str) -> bool:
    if words.lstrip("-").isdecimal():
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    at = text.find(words)
    while at >= 0 and (_joined(text, at) or _joined(text, at + len(words))):
        at = text.find(words, at + 1)
    return at >= 0


# Key: how the answer is compared with a text, and whether a match passes.
_RULES: dict[str, tuple[Callable[[str, str], bool], bool]] = {
    "must_include": (str.__contains__, True),
    "must_not_include": (str.__contains__, False),
    "equals": (str.__eq__, True),
    "not_equals": (str.__eq__, False),
    "starts_with": (str.startswith, True),
    "ideal": (_begins_with_words, True),
    "target": (_holds_words, True),
}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _plain(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts


def _match(key: str, alternatives: list[str], folded_answer: str) -> CheckResult:
    matches, wanted = _RULES[key]
    found = next((one for one in alternatives if matches(folded_answer, folded(one))), None)
    fault = ""
    if wanted != (found is not None):
        fault = "no match" if found is None else f"found {_quoted(found)}"
    return result_of(f"{key} {' or '.join(map(_quoted, alternatives))}", fault)


class AnyOf(Check):
    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        answer = response.answer
        wants_a_letter = self.key == "target" and all(re.fullmatch(r"[A-Z]", one) for one in self.value)
        if wants_a_letter:  # "a dog" is not A
            answer = written_letter(answer.strip()) or ""
        yield _match(self.key, self.value, folded(answer))

    def spelled(self) -> Json:
        return {self.key: _plain(self.value)}


class EachOf(Check):
    """An inner list holds alternatives."""

    shape = Annotated[list[Annotated[Texts, Field(min_length=1)]], one_or_more(Scalar | list[Scalar])]

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        answer = folded(response.answer)
        return (_match(self.key, alternatives, answer) for alternatives in self.value)

    def spelled(self) -> Json:
        return {self.key: list(map(_plain, self.value))}


def _compiles(pattern: str) -> str:
    patterns.compiled(pattern, True)
    return pattern


class Regex(Check):
    shape = Annotated[list[Annotated[Filled, AfterValidator(_compiles)]], one_or_more(str)]

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        text = composed(response.answer).strip()
        forms = dict.fromkeys((text, " ".join(text.split())))  # as written too, for patterns about lines
        for pattern in self.value:
            found = any(patterns.search(composed(pattern), form, ignore_case=True) for form in forms)
            fault = "matched" if found else "no match"
            yield result_of(f"{self.key} /{pattern}/", "" if found == (self.key == "regex") else fault)
