"""What can be said of a reply with no label: its tools, its shape, its language, and whether it declines."""

import json
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any

from dgem_matrix.checks.damage import other_script
from dgem_matrix.checks.structure import json_in
from dgem_matrix.checks.tools import arguments_of
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import as_text
from dgem_matrix.response import Response, ToolCall

_DECLINING = re.compile(
    r"\W*(?:(?:i'?m|i am) (?:\w+ )?(?:sorry|afraid|unable|not able)|sorry\b|i apologi[sz]e|unfortunately,? i\b|as "
    r"an ai\b"
    r"|i (?:can'?t|cannot|can not|won'?t|will not|must decline|do not have|don'?t have))"
)
_COMMON_WORDS = {
    "English": "the and of is that with for are this you",
    "Spanish": "el los las que es una por para con del",
    "French": "le les des est une et pour avec vous dans",
    "German": "der die das und ist nicht ein mit sie ich",
    "Portuguese": "os que uma não com para você são em do",
    "Italian": "il che di non per una sono della gli è",
    "Dutch": "het een van niet en zijn dat voor met ik",
}
_LANGUAGES = {name: frozenset(words.split()) for name, words in _COMMON_WORDS.items()}
_SAMPLE = 2_000  # characters


def words_of(text: str) -> list[str]:
    """In a script without spaces, each character."""
    return re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_]+", text.lower())


def declines(response: Response) -> bool:
    return response.declined or bool(_DECLINING.match(response.answer[:200].lower().replace("’", "'")))


def language(text: str) -> str | None:
    """Its script, or among Latin ones the language with most of its commonest words. None if that is unclear."""
    text = text[:_SAMPLE]
    if other_script(text) > len(re.findall(r"[A-Za-z]", text)) / 2:
        scripts = Counter(unicodedata.name(letter, "?").split()[0] for letter in text if other_script(letter))
        return "Japanese" if scripts["HIRAGANA"] else scripts.most_common(1)[0][0].title()
    words = words_of(text)
    (first, hits), (_, fewer) = Counter(
        {name: sum(map(common.__contains__, words)) for name, common in _LANGUAGES.items()}
    ).most_common(2)
    return first if hits >= max(2, 2 * fewer) else None


def _shape(value: Any, depth: int = 4) -> object:
    if isinstance(value, dict):
        return {key: _shape(value[key], depth - 1) for key in sorted(value)} if depth else "object"
    if isinstance(value, list):
        return [_shape(value[0], depth - 1)] if value and depth else "array"
    return "number" if type(value) in (int, float) else type(value).__name__


def json_shape(text: str) -> str:
    """Its keys and types, and whether a code fence holds it."""
    if "{" in text or "[" in text:
        with suppress(ValueError, GraderError):
            return as_text([text.lstrip()[0] in "{[", _shape(json_in(text, strict=False))])
    return "no JSON"


def called(response: Response) -> str:
    return " ".join(sorted(call.name for call in response.tool_calls))


def arguments(response: Response) -> str | None:
    """Whatever their order and spacing."""

    def plain(call: ToolCall) -> str:
        with suppress(ValueError):
            return json.dumps(arguments_of(call), sort_keys=True)
        return call.arguments

    return " ".join(sorted(map(plain, response.tool_calls))) or None


def ends_whole(text: str) -> bool:
    return bool(re.search(r"[.!?。！？…:;)\]}>\"'”’`*|]\s*\Z", text[-20:]))
