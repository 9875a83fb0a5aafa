"""Strict JSON, within the limits."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from dgem_matrix import limits
from dgem_matrix.errors import InputError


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


DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=no_constant, parse_float=_Spelt)
TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
FENCED = "remove the lines with ``` around it"
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}]|NaN|Infinity')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _check_values(value: Any, source: str) -> None:
    """The source rules out both faults for nearly every value, which saves walking it."""
    if source.count("[") + source.count("{") > limits.NESTING and _depth(value) > limits.NESTING:
        raise ValueError(TOO_DEEP)
    if _SURROGATE.search(source):
        json.dumps(value, ensure_ascii=False).encode()  # a lone surrogate could not be sent


def _json_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 2]
    if after == "``":
        return FENCED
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
        value, end = DECODER.raw_decode(text, start)
        _check_values(value, text[start:end])
    except json.JSONDecodeError as error:
        unclosed = text[error.pos : error.pos + 1] in ("{", "")  # the fault is before the next record
        line += text[start : error.pos].rstrip().count("\n") if unclosed else text.count("\n", start, error.pos)
        raise InputError(f"{path}:{line}: not valid JSON: {_json_fault(error)}") from None
    except RecursionError:
        raise InputError(f"{path}:{line}: {TOO_DEEP}") from None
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
