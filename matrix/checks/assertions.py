"""promptfoo's assertions, with its own meaning: only the `i` forms ignore letter case, and nothing is trimmed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from dgem_matrix import inputs
from dgem_matrix.checks import patterns
from dgem_matrix.checks.base import Check, CheckResult, result_of
from dgem_matrix.checks.structure import schema_violation, usable_schema
from dgem_matrix.definition.base import Strict
from dgem_matrix.jsonio import dig, listed_in
from dgem_matrix.response import Response
from dgem_matrix.syntax.json_text import no_constant

KINDS = (
    *(f"{case}contains{how}" for case in ("", "i") for how in ("", "-all", "-any")),
    *("equals", "starts-with", "regex", "is-json", "contains-json"),
)
_BRACKETS_TRIED = 200


class Assertion(Strict):
    type: str
    value: Any = None
    metric: str | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _can_be_run(cls, given: Any) -> Any:
        kind = str(dig(given, "type"))
        if isinstance(given, dict) and kind.removeprefix("not-") not in KINDS:
            raise ValueError(
                f"cannot run promptfoo's `{kind}`{inputs.suggest(kind, KINDS, cutoff=0.85)}; --grader takes a "
                f"function of your own"
            )
        return given

    @model_validator(mode="after")
    def _has_its_value(self) -> Self:
        kind = self.type.removeprefix("not-")
        if isinstance(self.value, str) and self.value.startswith(("file://", "package:")):
            raise ValueError(f"cannot run `{kind}` with a value from a file; write the value here")
        if kind.endswith("json"):
            if not isinstance(self.value or {}, dict):
                raise ValueError(f"the value of `{kind}` should be a JSON Schema")
            usable_schema(self.value or {})
        elif isinstance(self.value, dict) and kind != "equals":
            raise ValueError(f"the value of `{kind}` should be text")
        elif self.value in (None, "", []) or "" in listed_in(self.value):
            raise ValueError(f"the value of `{kind}` cannot be empty")
        elif kind == "regex":
            patterns.compiled(str(self.value), False)
        return self


def _whole_json(text: str) -> Iterator[Any]:
    """One value, or none."""
    with suppress(ValueError, RecursionError):
        yield json.loads(text, parse_constant=no_constant)


def _json_within(text: str) -> Iterator[Any]:
    for bracket in islice(re.finditer(r"[\[{]", text), _BRACKETS_TRIED):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, bracket.start())[0]


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _holds(kind: str, value: Any, output: str) -> bool:
    if kind.endswith("json"):
        values = _whole_json(output) if kind == "is-json" else _json_within(output)
        return any(not schema_violation(value or {}, found) for found in values)
    if kind == "equals":
        return value in _whole_json(output) if isinstance(value, dict | list) else output == _text(value)
    if kind == "regex":
        return patterns.search(_text(value), output, ignore_case=False)
    if kind == "starts-with":
        return output.startswith(_text(value))
    needles = map(_text, value if isinstance(value, list) else [value])
    found = (one.lower() in output.lower() if kind.startswith("i") else one in output for one in needles)
    return any(found) if kind.endswith("-any") else all(found)


class Assertions(Check):
    shape = Annotated[
        list[Assertion], AfterValidator(lambda given: [one.model_dump(exclude_none=True) for one in given])
    ]

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        for assertion in self.value:
            kind, value = assertion["type"], assertion.get("value")
            holds = _holds(kind.removeprefix("not-"), value, response.answer)
            name = kind if value is None else f"{kind} {json.dumps(value, ensure_ascii=False)}"
            fault = "matched" if holds else "no match"
            yield result_of(name, fault if holds == kind.startswith("not-") else "")
