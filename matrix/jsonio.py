"""Strict JSON: key order kept, text not escaped, and null where a number is not finite."""

import hashlib
from typing import Any

import pydantic_core

Json = dict[str, Any]
Template = str | list[Json]  # a prompt: text, or chat messages


def encode(value: object, indent: int | None = None) -> bytes:
    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(value: object) -> str:
    return sha256(encode(value))[:16]


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def dig(value: Any, *keys: str | int) -> Any:
    """The value at a path in JSON that may have any shape; None if it is not there."""
    try:
        for key in keys:
            value = value[key]
    except LookupError, TypeError:
        return None
    return value


def finite(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def listed_in(value: Any) -> list[Any]:
    """Empty unless it is a list."""
    return value if isinstance(value, list) else []
