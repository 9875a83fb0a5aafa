"""Which part of a reply is its answer, when two texts count as the same, and how texts are shown."""

import re
import unicodedata
from collections.abc import Container, Sequence
from string import ascii_uppercase

from dgem_matrix.jsonio import Json, as_text, dig

CHARS_A_TOKEN = 4  # a guess, where no server has counted
_THOUGHT_STARTS = re.compile(r"\s*<(think|thinking)>", re.IGNORECASE)
_THOUGHT_ENDS = re.compile(r"</(think|thinking)>", re.IGNORECASE)
_THOUGHT_ANYWHERE = re.compile(r"<(think|thinking)>", re.IGNORECASE)


_LEAD_IN = r"\W{0,20}(?i:(?:the )?(?:(?:correct|right|best|final) )?(?:answer|option|choice)(?: is)?\W{1,20})?"
_LETTERS = (
    re.compile(r"(?s).*\\boxed\{(?:\\\w+\{)?[ (]*([A-Za-z])[ ).]*\}"),
    re.compile(_LEAD_IN + r"(?![AI] (?!is\b)[a-z])([A-Z])(?![^\W_]|['’]\w)"),  # not "A customer" or "I'm"
    re.compile(_LEAD_IN + r"([a-z])(?:\W*\Z|[.):]\s)"),
    re.compile(r"(?s).*(?i:\banswer(?: is)?)[\s:*(]{1,20}(?![AI] [a-z])([A-Z])(?![^\W_]|['’]\w)"),
)


def written_letter(text: str, letters: Container[str] = ascii_uppercase) -> str | None:
    """The option that a reply chooses by its letter."""
    found = (match[1].upper() for pattern in _LETTERS if (match := pattern.match(text)))
    return next((letter for letter in found if letter in letters), None)


def text_in(message: Json) -> str:
    """Of a chat message, whose content may be a list of parts."""
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(dig(part, "text"), str))
    return content if isinstance(content, str) else ""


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
