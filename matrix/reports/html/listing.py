"""The data of a searchable list of cases, which page.js draws. It is cut to size, so that any page opens quickly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from markupsafe import Markup

from dgem_matrix import jsonio
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.text import counted

ROWS_BYTES = 1_500_000
DETAILS_BYTES = 2_800_000
LONG_TEXT = 2_000
SHORT_TEXT = 200
_MOST_FIELDS, _MOST_MESSAGES = 20, 6
_WORTH_SHARING = 24  # characters

Fields = list[tuple[str, str]]


@dataclass(frozen=True)
class Listing:
    total: int
    listed: int
    detailed: int
    json: Markup  # safe inside a script element


def clip(value: object, most: int = SHORT_TEXT) -> str:
    text = as_text(value)
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def input_fields(state: object) -> Fields:
    """A case's input as named texts: an object's keys, or the roles of chat messages."""
    fields: list[tuple[object, object]] = [("input", state)]
    if isinstance(state, Mapping):
        fields = list(state.items())
    elif isinstance(state, list | tuple) and all(isinstance(one, dict) and "role" in one for one in state):
        return _messages(state)
    more = [("…", f"{len(fields) - _MOST_FIELDS:,} more")] if len(fields) > _MOST_FIELDS else []
    return [(clip(name), clip(value, LONG_TEXT)) for name, value in fields[:_MOST_FIELDS]] + more


def _message(message: Json) -> tuple[str, str]:
    """Its end: a long prefix is mostly the same in every case."""
    said = [message[key] for key in ("content", "tool_calls") if message.get(key)]
    text = "\n".join(map(as_text, said))
    cut = f"({len(text) - LONG_TEXT:,} earlier characters) …" if len(text) > LONG_TEXT else ""
    return clip(message["role"]), cut + text[-LONG_TEXT:]


def _messages(messages: Sequence[Json]) -> Fields:
    """The first, which is the system's if there is one, and the last ones."""
    if (skipped := len(messages) - _MOST_MESSAGES) <= 0:
        return list(map(_message, messages))
    return [_message(messages[0]), ("…", counted(skipped, "more message")), *map(_message, messages[skipped + 1 :])]


def _encode(value: object) -> bytes:
    return jsonio.encode(value).replace(b"<", rb"\u003c")


class _Packer:
    """Keeps each longer text once, since cases share prompts, options and mistakes. page.js puts them back."""

    def __init__(self) -> None:
        self.texts: list[bytes] = []
        self._places: dict[str, int] = {}

    def _packed(self, value: object, new: dict[str, int]) -> object:
        if isinstance(value, str) and len(value) >= _WORTH_SHARING:
            known = self._places.get(value)
            return {"$": new.setdefault(value, len(self._places) + len(new)) if known is None else known}
        if isinstance(value, dict):
            return {key: self._packed(one, new) for key, one in value.items()}
        return [self._packed(one, new) for one in value] if isinstance(value, list | tuple) else value

    def fitting(self, values: Iterable[object], room: int) -> list[bytes]:
        kept = []
        for value in values:
            new: dict[str, int] = {}
            encoded = _encode(self._packed(value, new))
            texts = list(map(_encode, new))
            if (room := room - sum(len(one) + 1 for one in (encoded, *texts))) < 0:
                break
            kept.append(encoded)
            self.texts += texts
            self._places |= new
        return kept


def listing(total: int, about: Json, rows: Iterable[object], details: Iterable[object]) -> Listing:
    """`rows` and `details` are in the same order, most important first, and are read only as far as they fit."""
    packer = _Packer()
    listed = packer.fitting(rows, ROWS_BYTES)
    detailed = packer.fitting(islice(details, len(listed)), DETAILS_BYTES)
    lists = (b",".join(one) for one in (listed, detailed, packer.texts))
    data = b'{"about":%b,"rows":[%b],"details":[%b],"texts":[%b]}' % (_encode(about), *lists)
    return Listing(total, len(listed), len(detailed), Markup(data.decode()))
