"""Checks on an answer that should be JSON."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from dgem_matrix.checks.base import Check, CheckResult, result_of
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response
from dgem_matrix.syntax.json_text import no_constant
from dgem_matrix.text import composed, shortened

_OPENING = r"```(?:json\w*+|[a-z]++ *+\r?\n(?!```))?+"
_FENCE = re.compile(_OPENING + r"(.*?)```", re.DOTALL | re.IGNORECASE)
_OUTER_FENCE = re.compile(_OPENING + r"(.*)```", re.DOTALL | re.IGNORECASE)  # for JSON that holds a fence itself


def json_in(output: str, strict: bool) -> Any:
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


class JsonCheck(Check):
    @property
    def name(self) -> str:
        return self.key

    def fault(self, value: Any) -> str:
        raise NotImplementedError

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        try:
            value = json_in(response.answer, self.strict_json)
        except ValueError as error:
            yield result_of(self.name, str(error))
        else:
            yield result_of(self.name, self.fault(value))

    def spelled(self) -> Json:
        return {self.key: self.value} | ({"strict_json": True} if self.strict_json else {})


class JsonFields(JsonCheck):
    @property
    def name(self) -> str:
        return f"json_fields {', '.join(self.value)}"

    def fault(self, value: Any) -> str:
        if not isinstance(value, dict):
            return "JSON, but not an object"
        keys = set(map(composed, value))
        missing = [field for field in self.value if composed(field) not in keys]
        return f"missing {', '.join(missing)}" if missing else ""


def schema_violation(schema: Json, value: Any) -> str:
    from dgem_matrix.checks import schemas  # slow to import

    return schemas.violation(json.dumps(schema, allow_nan=False), value)


def usable_schema(schema: Json) -> Json:
    try:
        schema_violation(schema, None)  # a trial, which also finds a schema that only refers to itself
    except GraderError as error:
        raise ValueError(str(error)) from None
    return schema


class JsonSchema(JsonCheck):
    shape = Annotated[Json, AfterValidator(usable_schema)]

    def fault(self, value: Any) -> str:
        return schema_violation(self.value, value)


def lacking(wanted: Any, found: Any, place: str = "$") -> str:
    """The first of the wanted values that `found` lacks. Objects may have more keys. 7 is 7.0, and is not "7"."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        faults = (
            lacking(value, found[key], f"{place}.{key}") if key in found else f"{place}.{key} is missing"
            for key, value in wanted.items()
        )
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        faults = (lacking(value, found[index], f"{place}[{index}]") for index, value in enumerate(wanted))
    else:
        is_same = wanted == found and isinstance(wanted, bool) == isinstance(found, bool)
        got, asked = (shortened(json.dumps(value, ensure_ascii=False)) for value in (found, wanted))
        return "" if is_same else f"{place} is {got}, not {asked}"
    return next(filter(None, faults), "")


class JsonEquals(JsonCheck):
    shape = Annotated[Json | list[Any], Field(min_length=1)]

    def fault(self, value: Any) -> str:
        return lacking(self.value, value)
