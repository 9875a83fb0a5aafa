"""The shape of a golden case in a file."""

from functools import cache
from typing import Any, Literal

from pydantic import AliasChoices, Field, create_model, field_validator

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.records import NOTES
from dgem_matrix.checks.base import Filled, not_blank
from dgem_matrix.checks.registry import CHECKS, check_keys
from dgem_matrix.checks.structure import JsonCheck
from dgem_matrix.definition.base import Strict
from dgem_matrix.jsonio import Json, present


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str
    name: str | None = None


class _Entry(Strict):
    case_id: Filled | None = Field(None, max_length=256, validation_alias=AliasChoices("case_id", "id"))
    subset: str | None = None
    input: list[Message] = Field(min_length=1, description="Text, or chat messages")
    strict_json: bool = Field(False, description="JSON in a code fence does not pass")

    @field_validator("input", mode="before", json_schema_input_type=str | list[Message])
    @classmethod
    def _messages(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            return [{"role": "user", "content": not_blank(str(value))}]
        if not isinstance(value, list):
            raise ValueError("should be text, or a list of messages with `role` and `content`")
        return value

    def case(self, position: int) -> Case:
        values = {key: value for key in CHECKS if (value := getattr(self, key)) not in (None, [])}
        if self.strict_json and not any(issubclass(CHECKS[key], JsonCheck) for key in values):
            values["json_schema"] = {}
        if not values:
            raise ValueError("the case has no checks; give must_include, equals, regex, json_fields or another")
        checks = tuple(CHECKS[key](key, value, self.strict_json) for key, value in values.items())
        messages = [message.model_dump(exclude_none=True) for message in self.input]
        return Case((self.case_id or f"case-{position}").strip(), messages, (), self.subset, checks=checks)


@cache
def _with_checks(keys: tuple[str, ...]) -> type[_Entry]:
    fields: dict[str, Any] = {key: (CHECKS[key].shape, None) for key in keys}
    return create_model("GoldenEntry", __base__=_Entry, **fields)


def golden_entry() -> type[_Entry]:
    """With a key for each check in the registry."""
    return _with_checks(tuple(CHECKS))


def golden_case(record: Any, position: int = 1) -> Case:
    if isinstance(record, dict):
        record = {key: value for key, value in record.items() if key not in NOTES and value is not None}
    return golden_entry().model_validate(record).case(position)


def golden_record(case: Case) -> Json:
    """The reverse of `golden_case`."""
    text = case.state[0]["content"]
    given = text if case.state == [{"role": "user", "content": text}] else case.state
    return present(case_id=case.id, input=given, subset=case.subset) | check_keys(case.checks)
