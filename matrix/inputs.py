"""Reading the files that users write, with errors that name the file, the line and the cause."""

import difflib
import io
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dgem_matrix import limits
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import parse_json
from dgem_matrix.syntax.yaml_text import line_of, parse_yaml

_LFS_POINTER = b"version https://git-lfs"


def read_text(path: Path, max_bytes: int) -> str:
    try:
        data = io.BytesIO()
        with path.open("rb") as file:
            size = path.stat().st_size  # 0 for a pipe
            while size <= max_bytes and (chunk := file.read(limits.MIB)):
                size = data.tell() + data.write(chunk)
        if size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // limits.MIB} MiB")
        if data.getbuffer()[: len(_LFS_POINTER)] == _LFS_POINTER:
            raise InputError(f"{path}:1: this is a Git LFS pointer, not the file itself; run `git lfs pull`")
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


def explain(error: ValidationError, *models: type[BaseModel]) -> tuple[Sequence[str | int], str]:
    """Where the first fault is, and its cause. An unknown key comes first, since it usually explains a missing one."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(str(key) for key in fault["loc"] if "[" not in str(key) and key != "constrained-int")
    if fault["type"] == "extra_forbidden":
        schemas = [model.model_json_schema() for model in models]
        parts = (part for schema in schemas for part in (schema, *schema.get("$defs", {}).values()))
        known = {key for part in parts for key in part.get("properties", ())} - {fault["loc"][-1]}
        return fault["loc"], f"unknown key {place!r}{suggest(str(fault['loc'][-1]), known)}"
    cause = {
        "missing": "missing",
        "model_type": "should be an object with keys",
        "string_pattern_mismatch": "a name takes letters and digits, joined by single `.`, `_` or `-`",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return fault["loc"], f"{place}: {cause}" if place else cause


def read_document[Model: BaseModel](
    path: Path, model: type[Model], max_bytes: int, typed: Container[str] = (), context: object = None
) -> Model:
    """A JSON or YAML file, told apart by its name, as a validated model."""
    text = read_text(path, max_bytes)
    value = parse_json(text, path) if path.suffix.lower() == ".json" else parse_yaml(text, path, typed=typed)
    try:
        return model.model_validate(value, context=context)
    except ValidationError as error:
        keys, cause = explain(error, model, *(context.values() if isinstance(context, dict) else ()))
        raise InputError(f"{path}:{line_of(text, keys)}: {cause}") from None
