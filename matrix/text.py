"""Which part of a reply is its answer, when two texts count as the same, and how texts are shown."""

import re
import unicodedata
from collections.abc import Sequence

from dgem_matrix.jsonio import as_text

_THOUGHT_STARTS = re.compile(r"\s*<(think|thinking)>", re.IGNORECASE)
_THOUGHT_ENDS = re.compile(r"</(think|thinking)>", re.IGNORECASE)
_THOUGHT_ANYWHERE = re.compile(r"<(think|thinking)>", re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """What follows a leading think block, which a chat template may have opened. Empty if the block never ends."""
    opens = _THOUGHT_STARTS.match(text)
    if (end := _THOUGHT_ENDS.search(text)) is None:
        return "" if opens else text
    return text[end.end() :].lstrip() if opens or not _THOUGHT_ANYWHERE.search(text, 0, end.start()) else text


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Canonical caseless form (Unicode 3.13), with each run of white space as one space."""
    return " ".join(composed(unicodedata.normalize("NFD", text).casefold()).split())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def shortened(value: object, most: int = 200) -> str:
    """On one line."""
    line = " ".join(as_text(value)[: 8 * most].split())
    return line if len(line) <= most else f"{line[:most]}…"
