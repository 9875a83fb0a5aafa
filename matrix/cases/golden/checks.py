"""The deterministic checks of a golden case. `key` is the key that asks for a check in a file."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dgem_matrix import jsonio
from dgem_matrix.cases.golden import patterns
from dgem_matrix.cases.model import Case, CheckResult
from dgem_matrix.cases.text import composed, folded, without_reasoning
from dgem_matrix.errors import GraderError
from dgem_matrix.syntax.json_text import no_constant

GRADER_VERSION = 3  # raise it whenever an output could get another grade

_OPENING = r"```(?:json\w*+|[a-z]++ *+\r?\n(?!```))?+"
_FENCE = re.compile(_OPENING + r"(.*?)```", re.DOTALL | re.IGNORECASE)
_OUTER_FENCE = re.compile(_OPENING + r"(.*)```", re.DOTALL | re.IGNORECASE)  # for JSON that holds a fence itself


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
    at = text.find(words)
    while at >= 0 and (_joined(text, at) or _joined(text, at + len(words))):
        at = text.find(words, at + 1)
    return at >= 0


# Key: how the output is compared with a text, and whether a match passes.
TEXT_RULES: dict[str, tuple[Callable[[str, str], bool], bool]] = {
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


def _result(check: str, fault: str) -> CheckResult:
    return CheckResult(check, not fault, fault.encode(errors="backslashreplace").decode())


@dataclass(frozen=True, slots=True)
class Text:
    key: str
    alternatives: tuple[str, ...]

    def run(self, output: str) -> CheckResult:
        matches, wanted = TEXT_RULES[self.key]
        text = folded(output)
        found = next((one for one in self.alternatives if matches(text, folded(one))), None)
        fault = ("no match" if wanted else "") if found is None else ("" if wanted else f"found {_quoted(found)}")
        return _result(f"{self.key} {' or '.join(map(_quoted, self.alternatives))}", fault)


@dataclass(frozen=True, slots=True)
class Regex:
    key: str
    pattern: str

    def run(self, output: str) -> CheckResult:
        text = composed(output).strip()
        forms = dict.fromkeys((text, " ".join(text.split())))  # as written too, for patterns about lines
        found = any(patterns.search(composed(self.pattern), form, ignore_case=True) for form in forms)
        fault = "" if found == (self.key == "regex") else "matched" if found else "no match"
        return _result(f"{self.key} /{self.pattern}/", fault)


def _json_in(output: str, strict: bool) -> Any:
    """The whole output, or else its first code fence that holds JSON."""
    causes = []
    for text in (output, *(() if strict else _OUTER_FENCE.findall(output) + _FENCE.findall(output))):
        try:
            return json.loads(text.strip(), parse_constant=no_constant)
        except RecursionError:
            raise GraderError("the output's JSON is nested too deeply to read") from None
        except ValueError as error:
            causes.append(str(error))
    raise ValueError(f"not JSON: {causes[-1]}")


@dataclass(frozen=True, slots=True)
class JsonFields:
    fields: tuple[str, ...]
    strict: bool = False

    def run(self, output: str) -> CheckResult:
        name = f"json_fields {', '.join(self.fields)}"
        try:
            value = _json_in(output, self.strict)
        except ValueError as error:
            return _result(name, str(error))
        if not isinstance(value, dict):
            return _result(name, "JSON, but not an object")
        keys = set(map(composed, value))
        missing = [field for field in self.fields if composed(field) not in keys]
        return _result(name, f"missing {', '.join(missing)}" if missing else "")


@dataclass(frozen=True, slots=True)
class JsonSchema:
    schema: str  # as JSON text, so that the check can be hashed
    strict: bool = False

    def run(self, output: str) -> CheckResult:
        from dgem_matrix.cases.golden import schemas  # slow to import

        try:
            value = _json_in(output, self.strict)
        except ValueError as error:
            return _result("json_schema", str(error))
        return _result("json_schema", schemas.violation(self.schema, value))


def check_keys(case: Case) -> jsonio.Json:
    """The case's checks as a file spells them."""
    keys: jsonio.Json = {}
    for check in case.checks:
        match check:
            case Text("must_include" | "must_not_include" as key, texts):
                keys.setdefault(key, []).append(texts[0] if len(texts) == 1 else list(texts))
            case Text(key, texts):
                keys[key] = texts[0] if len(texts) == 1 else list(texts)
            case Regex(key, pattern):
                keys.setdefault(key, []).append(pattern)
            case JsonFields(fields, strict):
                keys |= {"json_fields": list(fields)} | ({"strict_json": True} if strict else {})
            case JsonSchema(schema, strict):
                keys |= {"json_schema": json.loads(schema)} | ({"strict_json": True} if strict else {})
            case _:
                raise TypeError(f"a file has no key for {check!r}")
    return keys


def grade(case: Case, output: str) -> list[CheckResult]:
    """Raises GraderError if a check could not be run."""
    answer = without_reasoning(output)
    return [check.run(answer) for check in case.checks]


def grader_fingerprint(case: Case) -> str:
    return jsonio.fingerprint((GRADER_VERSION, check_keys(case)))
