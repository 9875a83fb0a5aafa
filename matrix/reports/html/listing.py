"""The data of a searchable list of cases, which page.js draws. It is cut to size, so that any page opens quickly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from dgem_matrix import jsonio
from dgem_matrix.jsonio import Json, as_text

ROWS_BYTES = 1_500_000
DETAILS_BYTES = 2_800_000
LONG_TEXT = 2_000
SHORT_TEXT = 200
_MOST_FIELDS, _MOST_MESSAGES = 20, 6


@dataclass(frozen=True)
class Listing:
    total: int
    listed: int
    detailed: int
    json: Markup  # safe inside a script element


def clip(value: object, most: int = SHORT_TEXT) -> str:
    text = as_text(value)
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def input_fields(state: object) -> list[tuple[str, str]]:
    """A case's input as named texts: an object's keys, or the roles of chat messages."""
    fields: list[tuple[object, object]] = [("input", state)]
    if isinstance(state, Mapping):
        fields = list(state.items())
    elif isinstance(state, list | tuple) and all(isinstance(one, dict) and "role" in one for one in state):
        return _messages(state)
    more = [("…", f"{len(fields) - _MOST_FIELDS:,} more")] if len(fields) > _MOST_FIELDS else []
    return [(clip(name), clip(value, LONG_TEXT)) for name, value in fields[:_MOST_FIELDS]] + more


def _messages(messages: Sequence[Json]) -> list[tuple[str, str]]:
    """The last ones, and the end of each: a long prefix is mostly the same in every case."""
    texts = [(clip(message["role"]), as_text(message.get("content"))) for message in messages[-_MOST_MESSAGES:]]
    earlier = [("…", f"{len(messages) - _MOST_MESSAGES:,} earlier messages")] if len(messages) > _MOST_MESSAGES else []
    return earlier + [
        (
            role,
            text if len(text) <= LONG_TEXT else f"({len(text) - LONG_TEXT:,} earlier characters) …{text[-LONG_TEXT:]}",
        )
        for role, text in texts
    ]


def _encode(value: object) -> bytes:
    return jsonio.encode(value).replace(b"<", rb"\u003c")


def _fitting(values: Iterable[object], room: int) -> list[bytes]:
    kept = []
    for encoded in map(_encode, values):
        if (room := room - len(encoded) - 1) < 0:
            break
        kept.append(encoded)
    return kept


def listing(total: int, about: Json, rows: Iterable[object], details: Iterable[object]) -> Listing:
    """`rows` and `details` are in the same order, most important first, and are read only as far as they fit."""
    listed = _fitting(rows, ROWS_BYTES)
    detailed = _fitting(details, DETAILS_BYTES)[: len(listed)]
    data = b'{"about":%b,"rows":[%b],"details":[%b]}' % (_encode(about), b",".join(listed), b",".join(detailed))
    return Listing(total, len(listed), len(detailed), Markup(data.decode()))
