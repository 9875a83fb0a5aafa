"""YAML whose scalars stay as they were typed, within the limits."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml

from dgem_matrix import limits
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import DECODER, FENCED, TOO_DEEP

_TOO_GROWN = (
    f"aliases expand the file more than {limits.YAML_ALIAS_GROWTH} times,"
    f" or by more than {limits.YAML_ALIAS_BYTES // limits.MIB} MiB"
)
_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_SHORT_FLOAT = re.compile(r"-?(\.[0-9]+|(0|[1-9][0-9]*)\.)([eE][-+]?[0-9]+)?")  # as in `temperature: .5`
_YAML_FIXES = {"\t": "use spaces, not tabs", ":\xa0": "use a plain space after `:`, not a no-break one", "```": FENCED}
_YAML_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def yaml_documents(
    text: str, path: Path, first_line: int = 1, typed: Container[str] = (), lines: dict[int, int] | None = None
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
            raise ValueError(TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"*{event.anchor} names no anchor above it; quote text that starts with *")
            value, size, height = anchors[event.anchor]
            if (budget := budget - size) < 0:
                raise ValueError(_TOO_GROWN)
            if (deepest := max(deepest, depth + height)) > limits.NESTING:
                raise ValueError(TOO_DEEP)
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
                value = DECODER.decode(value.lower())
            elif plain and literal and "parameters" in typed and _SHORT_FLOAT.fullmatch(value):
                value = float(value)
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


def _merged(maps: Any) -> dict[str, Any]:
    maps = maps if isinstance(maps, list) else [maps]
    if not all(isinstance(one, dict) for one in maps):
        raise ValueError("`<<` merges maps")
    return {key: value for one in reversed(maps) for key, value in one.items()}


def parse_yaml(text: str, path: Path, first_line: int = 1, typed: Container[str] = ()) -> Any:
    documents = yaml_documents(text, path, first_line, typed)
    if len(documents) > 1:
        raise InputError(f"{path}:{first_line}: holds several YAML documents; keep one")
    return documents[0] if documents else None


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """The line of the value at `keys` in a YAML or JSON text, or of the nearest thing around it."""
    try:
        node = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    except yaml.YAMLError, ValueError:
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


def lines_of_items(text: str, key: str) -> list[int]:
    """The line of each item of the list under a top-level key."""
    with suppress(yaml.YAMLError, ValueError, AttributeError, TypeError):
        pairs = cast(yaml.Node, yaml.compose(text, _YAML_PARSER)).value
        return [item.start_mark.line + 1 for name, items in pairs if name.value == key for item in items.value]
    return []
