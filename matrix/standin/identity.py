"""Names that a question keeps on every route, and the stable draws made from them."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_sorted_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=str).encode


def canonical(value: Any) -> str:
    """One text for a value, whether it came as it is, as JSON text, or wrapped in {"state": ...}."""
    if isinstance(value, str):
        value = value.strip()
        if value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return canonical(json.loads(value))
        return str(value)
    if isinstance(value, dict) and value.keys() == {"state"}:
        return canonical(value["state"])
    return "" if value is None else _sorted_json(value)


def digest(*parts: object) -> int:
    """64 bits that are the same in every process."""
    return _digest_bytes("\0".join(map(str, parts)).encode(errors="surrogatepass"))


def draw(*parts: object) -> float:
    """A number strictly between 0 and 1, fixed by its arguments."""
    return ((digest(*parts) >> 12) + 0.5) / 2**52


def scene_of(state: Any, images: Iterable[bytes]) -> int:
    """What the questions of one case are about."""
    return digest(canonical(state), *map(_digest_bytes, images))


def _digest_bytes(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
