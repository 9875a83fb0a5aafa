"""Templates: wrapping a case's messages in the prompt under test."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.cases.tables import column_name
from dgem_matrix.definition.base import Messages
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, Template, dig
from dgem_matrix.syntax.json_text import parse_json
from dgem_matrix.syntax.yaml_text import parse_yaml
from dgem_matrix.text import text_in

_PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][\w -]*?)\s*\}\}|\{([^\W\d][\w -]*)\}")


def read_prompt_text(path: Path) -> str:
    return inputs.read_text(path, limits.MATRIX_FILE_BYTES).removesuffix("\n")


def as_template(value: Any, place: object) -> Template:
    try:
        return TypeAdapter(Messages).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{place}: not a list of chat messages: {inputs.explain(error)[1]}") from None


def read_template(path: Path) -> Template:
    """Text, unless the file is a list of messages in JSON or YAML."""
    text = read_prompt_text(path)
    if re.match(r'\s*\[\s*\{\s*"(role|content)"', text):
        return as_template(parse_json(text, path), path)
    if path.suffix.lower() in (".yaml", ".yml") and re.search(r"(?m)^\s*-\s+\{?\s*(role|content):", text):
        return as_template(parse_yaml(text, path), path)
    return text


def placeholders(template: Template | None) -> set[str]:
    texts = map(text_in, template) if isinstance(template, list) else [template or ""]
    return {column_name(double or single) for text in texts for double, single in _PLACEHOLDER.findall(text)}


def filled(text: str, values: Mapping[str, str]) -> str:
    """Other braces stay as they are."""
    return _PLACEHOLDER.sub(lambda match: values.get(column_name(match[1] or match[2]), match[0]), text)


def _with_text(message: Json, change: Callable[[str], str]) -> Json:
    content = message.get("content")
    if isinstance(content, list):
        parts = [
            part | {"text": change(part["text"])} if isinstance(dig(part, "text"), str) else part for part in content
        ]
        return message | {"content": parts}
    return message | {"content": change(content)} if content else message


def _check(template: Template, variables: Mapping[str, str]) -> None:
    named = placeholders(template)
    if "input" in named:
        return
    if not named & variables.keys():
        raise InputError("the prompt template has no {input} and names no column, so every case would ask the same")
    if unknown := named - variables.keys():
        raise InputError(
            f"the prompt template has {{{min(unknown)}}}, and a case has no such column, or it holds the right answer"
        )


def _with_system(messages: list[Json], system: str) -> list[Json]:
    """Many chat templates refuse a second system message."""
    first, *rest = messages
    if first["role"] != "system":
        return [{"role": "system", "content": system}, *messages]
    own = first["content"]
    joined = f"{system}\n\n{own}" if isinstance(own, str) else [{"type": "text", "text": system}, *own]
    return [first | {"content": joined}, *rest]


def _templated(messages: list[Json], template: Template, variables: Mapping[str, str]) -> list[Json]:
    _check(template, variables)
    last = max((place for place, one in enumerate(messages) if one["role"] == "user"), default=len(messages) - 1)
    asked, values = messages[last], {**variables, "input": text_in(messages[last])}
    turns = [asked | {"content": template}] if isinstance(template, str) else template
    turns = [_with_text(turn, partial(filled, values=values)) for turn in turns]
    if isinstance(asked.get("content"), list):  # its images go with the last turn
        others = [part for part in asked["content"] if dig(part, "type") != "text"]
        turns[-1] = turns[-1] | {"content": [*others, {"type": "text", "text": text_in(turns[-1])}]}
    system = turns.pop(0) if len(turns) > 1 and turns[0]["role"] == "system" else None
    messages = [*messages[:last], *turns, *messages[last + 1 :]]
    return _with_system(messages, text_in(system)) if system else messages


def wrap(
    messages: list[Json], template: Template | None, system: str | None, variables: Mapping[str, str] | None = None
) -> list[Json]:
    """The template takes the place of the last user message. `system` goes first, joined to the case's own."""
    if template is not None:
        messages = _templated(messages, template, variables or {})
    return _with_system(messages, filled(system, variables or {})) if system else messages
