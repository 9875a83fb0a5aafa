"""Reading the files that users write, with errors that name the file, the line and the cause."""

import difflib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dgem_matrix import limits
from dgem_matrix.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // limits.MIB} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file with the UTF-8 encoding") from None


def suggest(word: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" (did you mean {near[0]!r}?)" if near else ""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in keys if keys.count(key) > 1)!r} is there twice")
    return mapping


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_JSON = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=_no_constant)
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"


def _check_values(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        "".join(item for item in level if isinstance(item, str)).encode()  # a lone surrogate could not be sent
        maps = [item for item in level if isinstance(item, dict)]
        lists = [item for item in level if isinstance(item, list)]
        level = [item for group in (*maps, *(mapping.values() for mapping in maps), *lists) for item in group]
        if not level:
            return
    raise ValueError(_TOO_DEEP)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        value = _JSON.decode(text)
        _check_values(value)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{first_line + error.lineno - 1}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}:{first_line}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise InputError(f"{path}:{first_line}: {error}") from None
    return value


def _compose(text: str) -> yaml.Node | None:
    node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    return node


def parse_yaml(text: str, path: Path) -> Any:
    """Scalars other than null stay text, so `no`, `007` and `1.10` arrive as typed; the models convert where needed."""
    budget = len(text) * limits.YAML_ALIAS_GROWTH

    def build(node: yaml.Node, depth: int) -> Any:
        nonlocal budget
        budget -= 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        try:
            if depth > limits.NESTING:
                raise ValueError(_TOO_DEEP)
            if budget < 0:
                raise ValueError(f"aliases expand the file more than {limits.YAML_ALIAS_GROWTH} times")
            if isinstance(node, yaml.ScalarNode):
                node.value.encode()
                return None if node.tag.endswith(":null") else node.value
            if isinstance(node, yaml.SequenceNode):
                return [build(item, depth + 1) for item in node.value]
            own = _unique_keys([(str(key.value), build(item, depth + 1)) for key, item in node.value])
            merged = own.pop("<<", {})
            if not isinstance(merged, dict):
                raise ValueError("`<<` merges one map")
            return merged | own
        except ValueError as error:
            raise InputError(f"{path}:{node.start_mark.line + 1}: {error}") from None

    try:
        root = _compose(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}:1: {_TOO_DEEP}") from None
    return None if root is None else build(root, 0)


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """The line of the value at `keys` in a YAML or JSON text, or of the nearest thing around it."""
    try:
        node = _compose(text.replace("\t", " "))
    except yaml.YAMLError:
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
