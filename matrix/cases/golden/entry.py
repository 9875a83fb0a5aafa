"""The shape of a chat case in a file."""

import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from pydantic import AliasChoices, Field, create_model, field_validator

from dgem_matrix import inputs
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading, as_input, as_variable
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import column_name
from dgem_matrix.checks.base import Check, Filled, not_blank
from dgem_matrix.checks.number import as_number
from dgem_matrix.checks.registry import CHECKS, check_keys
from dgem_matrix.checks.structure import JsonCheck
from dgem_matrix.definition.base import Messages, Strict
from dgem_matrix.jsonio import Json, dig, present

# Beside `input`, only these go to the server. Beside `messages`, every key does that is not ours.
REQUEST_KEYS = (
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "stream", "stream_options", "stop", "seed"),
    *("temperature", "top_p", "top_k", "min_p", "max_tokens", "max_completion_tokens", "presence_penalty"),
    *("frequency_penalty", "repetition_penalty", "logit_bias", "logprobs", "top_logprobs", "reasoning_effort"),
    "chat_template_kwargs",
)
ALIASES = {"prompt": "input", "question": "input", "expected": "equals", "category": "subset", "custom_id": "id"}
INPUT_KEYS = ("input", "prompt", "question")
_ANSWER_KEYS = ("answer", "expected", "label", "number", "target", "ideal")  # a flag for the answer outranks them
_WRAPPERS = ("body", "request")
_PREFILL_KEYS = ("continue_final_message", "model")  # a fine-tuning file has neither


def _as_message(given: Any) -> Any:
    """A plain message has its keys in one order, on which stored digests depend."""
    if not isinstance(given, dict):
        return given
    message = dict(given)
    content = message.get("content")
    if isinstance(content, int | float) and not isinstance(content, bool):
        message["content"] = str(content)
    if {"role", "content"} <= message.keys() <= {"role", "content", "name"}:
        return {"role": message["role"], "content": message["content"]} | present(name=message.get("name"))
    return message


class _Entry(Strict):
    case_id: Filled | None = Field(None, max_length=256, validation_alias=AliasChoices("case_id", "id"))
    subset: str | None = None
    input: Messages = Field(description="Text, or chat messages")
    strict_json: bool = Field(False, description="JSON in a code fence does not pass")
    tolerance: float = Field(0, ge=0, description="Of `number`")
    critical: bool = Field(False, description="The run FAILs if this case alone breaks")

    @field_validator("input", mode="before", json_schema_input_type=str | list[Json])
    @classmethod
    def _messages(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            return [{"role": "user", "content": not_blank(str(value))}]
        if not isinstance(value, list):
            raise ValueError("should be text, or a list of messages with `role` and `content`")
        return list(map(_as_message, value))

    def checks(self) -> tuple[Check, ...]:
        given = {key: getattr(self, key) for key in CHECKS}
        values = {key: value for key, value in given.items() if value is not None}
        values = {key: value for key, value in values.items() if value != [] or key == "tool_calls"}  # [] is no call
        if self.strict_json and not any(issubclass(CHECKS[key], JsonCheck) for key in values):
            values["json_schema"] = {}
        if self.tolerance and "number" not in values:
            raise ValueError("`tolerance` goes with `number`")
        return tuple(CHECKS[key](key, value, self.strict_json, self.tolerance) for key, value in values.items())


@cache
def _with_checks(keys: tuple[str, ...]) -> type[_Entry]:
    fields: dict[str, Any] = {key: (CHECKS[key].shape, None) for key in keys}
    return create_model("GoldenEntry", __base__=_Entry, **fields)


def golden_entry() -> type[_Entry]:
    """With a key for each check in the registry."""
    return _with_checks(tuple(CHECKS))


def own_keys() -> set[str]:
    return {*golden_entry().model_fields, "id", "answer"}


def request_in(record: Any) -> Json | None:
    """The chat request that a record is, or holds as a Batch API line or a log's line does."""
    found = (record, *(dig(record, key) for key in _WRAPPERS), dig(record, "request", "body"))
    return next((one for one in found if isinstance(one, dict) and "messages" in one), None)


@lru_cache(maxsize=1024)
def near_miss(key: str) -> str:
    """A hint, if the key is not ours and looks like a slip for one that is."""
    is_known = key in (*REQUEST_KEYS, *NOTES, *own_keys(), *ALIASES, "messages", "model")
    return "" if is_known else inputs.suggest(key, own_keys() | {"expected"}, cutoff=0.84)


def _split_request(record: Json, request: Json) -> tuple[Json, Json]:
    """Our keys, and the rest of the request. Around a wrapped request, keys that are not ours are the log's own."""
    for key in record:
        if hint := near_miss(key):
            raise ValueError(f"unknown key {key!r}{hint}")
    if "input" in record and request is record:
        raise ValueError("give `input` or `messages`, not both")
    ours = (own_keys() | {"expected", "category", "custom_id"}) - {"input"}
    own = {ALIASES.get(key, key): value for key, value in record.items() if key in ours and value is not None}
    unsent = {"messages", "model"}
    if request is record:
        unsent |= (ours | set(NOTES)) - {"metadata"}  # which is a key of OpenAI's requests too
    body = {key: value for key, value in request.items() if key not in unsent}
    return own | {"input": request["messages"]}, body


def _own_key(name: str, names: Collection[str], reading: Reading) -> str | None:
    """The key of ours that a column stands for; None if it is not read as one. An unknown name stays, to be refused."""
    if name in reading.roles:
        return reading.roles[name]
    key = ALIASES.get(name, name)
    if key in reading.roles.values() or key in NOTES or key in REQUEST_KEYS:
        return None
    if name in _ANSWER_KEYS and (reading.answer_column or reading.label_column):
        return None
    if key != name and key in names:
        key = name  # beside the key itself, its alias is just another column
    if key in own_keys():
        return key
    is_misspelt_check = "_" in name and bool(near_miss(name))
    return None if name in reading.variables or (reading.roles and not is_misspelt_check) else key


def _split_plain(record: Json, reading: Reading) -> tuple[Json, Json]:
    """Our keys, and those of the request. They may be spelt as the columns of a table are."""
    named = {column_name(key): value for key, value in record.items() if value is not None}
    own: Json = {}
    for name, value in named.items():
        key = _own_key(name, named, reading)
        if key in own:
            raise ValueError("`prompt` and `question` could each be the input; say which with --text-column")
        if key:
            own[key] = value
    unsent = reading.variables | reading.roles.keys()
    return own, {name: value for name, value in named.items() if name in REQUEST_KEYS and name not in unsent}


def _answer_check(answer: Any) -> Json:
    """GSM8K gives the number after its worked solution."""
    text = str(answer).rpartition("####")[2].strip() if isinstance(answer, str | int | float) else ""
    is_number = as_number(text) is not None and not re.match(r"0\d", text)
    return {"number": text} if is_number else {"target": text or answer}


def _ends_in_its_answer(record: Json, messages: list[Json]) -> bool:
    """As an example for fine-tuning does. A request may end in an assistant's turn too, for the model to continue."""
    last = messages[-1]
    is_prefill = last.get("prefix") or any(key in record for key in _PREFILL_KEYS)
    return len(messages) > 1 and last["role"] == "assistant" and not is_prefill


def golden_case(record: Any, position: int = 1, reading: Reading | None = None) -> Case:
    reading = reading or Reading()
    if not isinstance(record, dict):
        raise ValueError("should be an object with keys")
    request = request_in(record)
    variables = {
        name: as_variable(value)
        for key, value in record.items()
        if (name := column_name(key)) in reading.variables and value is not None
    }
    own, body = _split_request(record, request) if request else _split_plain(record, reading)
    if "answer" in own:
        if rival := next((key for key in ("number", "target") if key in own), None):
            raise ValueError(f"`answer` and `{rival}` could each be the answer; say which with --answer-column")
        own |= _answer_check(own.pop("answer"))
    if variables:
        own.setdefault("input", as_input(variables))
    entry = golden_entry().model_validate(own)
    messages, checks = entry.input, entry.checks()
    if request is record and not checks and _ends_in_its_answer(record, messages):
        messages = messages[:-1]
    if entry.critical and not (checks or reading.has_grader):
        raise ValueError("a `critical` case needs a check")
    notes = {key: record[key] for key in NOTES if reading.has_grader and record.get(key) is not None}
    id = (entry.case_id or f"case-{position}").strip()
    return Case(
        id,
        messages,
        (),
        entry.subset,
        checks=checks,
        body=body,
        variables=variables,
        notes=notes,
        critical=entry.critical,
    )


def golden_record(case: Case) -> Json:
    """The reverse of `golden_case`."""
    text = case.state[0].get("content")
    given = text if isinstance(text, str) and case.state == [{"role": "user", "content": text}] else case.state
    asked = {"body": {"messages": case.state} | case.body} if case.body else {"input": given}
    own = present(case_id=case.id, subset=case.subset, critical=case.critical or None)
    checks = {key: value for key, value in check_keys(case.checks).items() if key in own_keys()}
    return own | asked | dict(case.variables) | case.notes | checks
