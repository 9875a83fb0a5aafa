"""Reading the files that users write, with errors that name the file, the line and the cause."""

import difflib
import io
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dgem_matrix import limits
from dgem_matrix.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        data = io.BytesIO()
        with path.open("rb") as file:
            size = path.stat().st_size  # 0 for a pipe
            while size <= max_bytes and (chunk := file.read(limits.MIB)):
                size = data.tell() + data.write(chunk)
        if size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // limits.MIB} MiB")
        data.seek(0)
        return io.TextIOWrapper(data, encoding="utf-8-sig").read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file with the UTF-8 encoding") from None


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    near = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=cutoff)
    return f" (did you mean {near[0]!r}?)" if near else ""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is there twice")
    return mapping


def no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class _Spelt(float):
    """Keeps its spelling, for where text is wanted: a version 1.10, a price 9.50."""

    def __init__(self, text: str) -> None:
        if math.isinf(self):
            raise ValueError(f"the number {text[:20]} is too large; for text, put it in quotes")
        self.text = text

    def __str__(self) -> str:
        return self.text


_JSON = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=no_constant, parse_float=_Spelt)
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_TOO_GROWN = (
    f"aliases expand the file more than {limits.YAML_ALIAS_GROWTH} times,"
    f" or by more than {limits.YAML_ALIAS_BYTES // limits.MIB} MiB"
)
_FENCED = "remove the lines with ``` around it"
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}]|NaN|Infinity')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_YAML_FIXES = {"\t": "use spaces, not tabs", ":\xa0": "use a plain space after `:`, not a no-break one", "```": _FENCED}
_YAML_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _check_values(value: Any, source: str) -> None:
    """The source rules out both faults for nearly every value, which saves walking it."""
    if source.count("[") + source.count("{") > limits.NESTING and _depth(value) > limits.NESTING:
        raise ValueError(_TOO_DEEP)
    if _SURROGATE.search(source):
        json.dumps(value, ensure_ascii=False).encode()  # a lone surrogate could not be sent


def _json_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 2]
    if after == "``":
        return _FENCED
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove it, or write the file as YAML"
    if before == "," and after.startswith(("]", "}")):
        return f"a comma before {after[0]}"
    if after.startswith(("'", "“", "”", "„", "‘")):
        return 'text takes straight double quotes (")'
    return error.msg.removesuffix(" at").removesuffix(" starting")


def _refused_at(text: str, start: int) -> int:
    """Where the value at `start` has a NaN or a repeated key; the decoder's hooks are told no place."""
    objects: list[set[str]] = []
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] == "{":
            objects.append(set())
        elif token[0] in ("NaN", "Infinity") or (token[2] and objects and token[1] in objects[-1]):
            return token.start()
        elif token[2] and objects:
            objects[-1].add(token[1])
        elif token[0] == "}":
            del objects[-1:]
            if not objects:
                break
    return start


def json_at(text: str, start: int, path: Path, line: int) -> tuple[Any, int]:
    """The value that begins at `start`, which is on `line`, and where it ends."""
    try:
        value, end = _JSON.raw_decode(text, start)
        _check_values(value, text[start:end])
    except json.JSONDecodeError as error:
        unclosed = text[error.pos : error.pos + 1] in ("{", "")  # the fault is before the next record
        line += text[start : error.pos].rstrip().count("\n") if unclosed else text.count("\n", start, error.pos)
        raise InputError(f"{path}:{line}: not valid JSON: {_json_fault(error)}") from None
    except RecursionError:
        raise InputError(f"{path}:{line}: {_TOO_DEEP}") from None
    except ValueError as error:
        line += text.count("\n", start, _refused_at(text, start))
        raise InputError(f"{path}:{line}: {error}") from None
    return value, end


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    start = len(text) - len(text.lstrip())
    if start == len(text):
        raise InputError(f"{path}:{first_line}: empty, where JSON is expected")
    value, end = json_at(text, start, path, first_line + text.count("\n", 0, start))
    if rest := text[end:].lstrip():
        fault = json.JSONDecodeError("more follows the value", text, len(text) - len(rest))
        raise InputError(f"{path}:{first_line + fault.lineno - 1}: not valid JSON: {_json_fault(fault)}")
    return value


def yaml_documents(
    text: str, path: Path, first_line: int = 1, typed: Collection[str] = (), lines: dict[int, int] | None = None
) -> list[Any]:
    """Scalars other than null stay text, so `no`, `007` and `1.10` arrive as typed; the models convert where needed.

    Under a key in `typed`, numbers and booleans are as in JSON. `lines` gets the line of each map and list by its `id`.
    Built from the parser's events, since the library's own builder has no limit on depth or on aliases.
    """
    events: Iterator[Any] = yaml.parse(text, _YAML_PARSER)
    anchors: dict[str, tuple[Any, int, int]] = {}  # with its size and its depth
    budget = min(len(text) * limits.YAML_ALIAS_GROWTH, len(text.encode()) + limits.YAML_ALIAS_BYTES)
    line, deepest = first_line, 0

    def build(event: Any, depth: int, literal: bool) -> Any:
        nonlocal budget, line, deepest
        start = line = first_line + event.start_mark.line
        before, budget = budget, budget - 1
        value: Any
        if depth > limits.NESTING:
            raise ValueError(_TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"*{event.anchor} names no anchor above it; quote text that starts with *")
            value, size, height = anchors[event.anchor]
            if (budget := budget - size) < 0:
                raise ValueError(_TOO_GROWN)
            if (deepest := max(deepest, depth + height)) > limits.NESTING:
                raise ValueError(_TOO_DEEP)
            return value
        outer, deepest = deepest, depth
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise ValueError(f"the tag {event.tag} means nothing here; quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            value, plain = event.value, event.implicit[0]
            budget -= len(value.encode())
            if plain and value in ("", "~", "null", "Null", "NULL"):
                value = None
            elif plain and literal and _JSON_LITERAL.fullmatch(value.lower()):
                value = _JSON.decode(value.lower())
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value, previous = [] if is_list else {}, None
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                item = build(inner, depth + 1, literal and is_list)
                if is_list:
                    if event.flow_style and not literal and _splits_a_number(previous, inner):
                        raise ValueError(f"is {value[-1]},{item} one text or two? Quote it, or put a space after `,`")
                    value.append(item)
                    previous = inner
                elif not isinstance(item, str):
                    raise ValueError("a key should be text; quote text that starts with {")
                elif item in value:
                    raise ValueError(f"the key {item!r} is there twice")
                else:
                    value[item] = build(next(events), depth + 1, literal or item in typed)
            if not is_list and "<<" in value:
                value = _merged(value.pop("<<")) | value
            if lines is not None:
                lines[id(value)] = start
        if event.anchor:
            anchors[event.anchor] = value, before - budget, deepest - depth
        deepest = max(deepest, outer)
        return value

    try:
        documents = [build(event, 0, False) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        near = "".join(text.split("\n")[max(line - first_line - 1, 0) :][:2])
        cause = next((fix for mark, fix in _YAML_FIXES.items() if mark in near), error.problem)
        raise InputError(f"{path}:{line}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.count("\n", 0, max(text.find(chr(max(error.character, 0))), 0))
        raise InputError(f"{path}:{line}: not valid YAML: it holds a control character") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}:{line}: {str(error).splitlines()[0]}") from None
    return [document for document in documents if document is not None]


def _splits_a_number(first: Any, second: Any) -> bool:
    """To YAML, `[1,000]` is a list of two."""
    if not all(isinstance(event, yaml.ScalarEvent) and event.implicit[0] for event in (first, second)):
        return False
    touch = (first.end_mark.line, first.end_mark.column + 1) == (second.start_mark.line, second.start_mark.column)
    return touch and re.match(r"\d,\d{3}(?!\d)", f"{first.value[-1:]},{second.value}") is not None


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _merged(maps: Any) -> dict[str, Any]:
    maps = maps if isinstance(maps, list) else [maps]
    if not all(isinstance(one, dict) for one in maps):
        raise ValueError("`<<` merges maps")
    return {key: value for one in reversed(maps) for key, value in one.items()}


def parse_yaml(text: str, path: Path, first_line: int = 1) -> Any:
    documents = yaml_documents(text, path, first_line)
    if len(documents) > 1:
        raise InputError(f"{path}:{first_line}: holds several YAML documents; keep one")
    return documents[0] if documents else None


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """The line of the value at `keys` in a YAML or JSON text, or of the nearest thing around it."""
    try:
        node = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    except (yaml.YAMLError, ValueError):
        return 1
    line = 0
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            mark, node = next((pair for pair in node.value if pair[0].value == key), (None, node))
            line = mark.start_mark.line if mark else line
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line
    return line + 1


def explain(error: ValidationError, model: type[BaseModel]) -> tuple[Sequence[str | int], str]:
    """Where the first fault is, and its cause. An unknown key comes first, since it usually explains a missing one."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(str(key) for key in fault["loc"] if "[" not in str(key) and key != "constrained-int")
    if fault["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        known = {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
        return fault["loc"], f"unknown key {place!r}{suggest(str(fault['loc'][-1]), known)}"
    cause = {
        "missing": "missing",
        "model_type": "should be an object with keys",
        "string_pattern_mismatch": "a name takes letters and digits, joined by single `.`, `_` or `-`",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return fault["loc"], f"{place}: {cause}" if place else cause


def read_document(path: Path, model: type[Model], max_bytes: int) -> Model:
    """A JSON or YAML file, told apart by its name, as a validated model."""
    text = read_text(path, max_bytes)
    value = parse_json(text, path) if path.suffix.lower() == ".json" else parse_yaml(text, path)
    try:
        return model.model_validate(value)
    except ValidationError as error:
        keys, cause = explain(error, model)
        raise InputError(f"{path}:{line_of(text, keys)}: {cause}") from None
