"""The shape of a golden case in a file."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, field_validator

from dgem_matrix.cases.golden import patterns
from dgem_matrix.cases.golden.checks import JsonFields, JsonSchema, Regex, Text
from dgem_matrix.cases.model import Case, Check
from dgem_matrix.definition.model import Strict
from dgem_matrix.errors import GraderError


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be empty")
    return text


def _compiles(pattern: str) -> str:
    patterns.compiled(pattern, True)
    return pattern


Scalar = str | float | bool  # as a file may write it, for the JSON Schema
Filled = Annotated[str, AfterValidator(_not_blank)]
Needle = Annotated[Filled, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value)]
Texts = Annotated[list[Needle], BeforeValidator(_listed, Scalar | list[Scalar])]
Needles = Annotated[
    list[Annotated[Texts, Field(min_length=1)]], BeforeValidator(_listed, Scalar | list[Scalar | list[Scalar]])
]
Patterns = Annotated[list[Annotated[Filled, AfterValidator(_compiles)]], BeforeValidator(_listed, str | list[str])]


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str
    name: str | None = None


class GoldenEntry(Strict):
    case_id: Filled | None = Field(None, max_length=256, validation_alias=AliasChoices("case_id", "id"))
    subset: str | None = None
    input: list[Message] = Field(min_length=1, description="Text, or chat messages")
    must_include: Needles = Field(default_factory=list, description="All of these; an inner list holds alternatives")
    must_not_include: Needles = Field(default_factory=list)
    equals: Texts = Field(default_factory=list, description="One of these")
    not_equals: Texts = Field(default_factory=list)
    starts_with: Texts = Field(default_factory=list)
    ideal: Texts = Field(default_factory=list, description="As in OpenAI evals: the output begins with one of these")
    target: Texts = Field(default_factory=list, description="As in Inspect: the output holds one of these")
    regex: Patterns = Field(default_factory=list)
    not_regex: Patterns = Field(default_factory=list)
    json_fields: Texts = Field(default_factory=list)
    json_schema: dict[str, Any] | None = None
    strict_json: bool = Field(False, description="JSON in a code fence does not pass")

    @field_validator("input", mode="before", json_schema_input_type=str | list[Message])
    @classmethod
    def _messages(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            return [{"role": "user", "content": _not_blank(str(value))}]
        if not isinstance(value, list):
            raise ValueError("should be text, or a list of messages with `role` and `content`")
        return value

    def _checks(self) -> list[Check]:
        checks: list[Check] = [
            Text(key, tuple(texts)) for key in ("must_include", "must_not_include") for texts in getattr(self, key)
        ]
        for key in ("equals", "not_equals", "starts_with", "ideal", "target"):
            if texts := getattr(self, key):
                checks.append(Text(key, tuple(texts)))
        checks += [Regex(key, pattern) for key in ("regex", "not_regex") for pattern in getattr(self, key)]
        if self.json_fields:
            checks.append(JsonFields(tuple(self.json_fields), self.strict_json))
        if self.json_schema is not None or (self.strict_json and not self.json_fields):
            from dgem_matrix.cases.golden import schemas  # slow to import

            schema = json.dumps(self.json_schema or {}, allow_nan=False)
            try:
                schemas.violation(schema, None)  # a trial, which also finds a schema that only refers to itself
            except (ValueError, GraderError) as error:
                raise ValueError(f"json_schema: {error}") from None
            checks.append(JsonSchema(schema, self.strict_json))
        return checks

    def case(self, position: int) -> Case:
        if not (checks := self._checks()):
            raise ValueError("the case has no checks; give must_include, equals, regex, json_fields or another")
        messages = [message.model_dump(exclude_none=True) for message in self.input]
        return Case((self.case_id or f"case-{position}").strip(), messages, (), self.subset, checks=tuple(checks))
