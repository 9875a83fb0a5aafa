"""What is wrong with a reply whatever was asked, and needs no label to see."""

import re
from typing import Any

from dgem_matrix.checks.structure import json_in
from dgem_matrix.checks.tools import TOOL_MARKUP, call_fault, misfit, offered_tools
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json, dig
from dgem_matrix.response import Response

# Of ChatML, Llama, Gemma, Mistral, Phi, DeepSeek and gpt-oss.
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][\w▁ -]{2,40}[|｜]>|<(?:end|start)_of_turn>|<[be]os>|<pad>|<unk>|(?<![\w>])<s>|</s>\s*\Z|\[/?INST\]"
)
# Raw byte-level and SentencePiece pieces, and UTF-8 that was read as Latin-1.
_UNDECODED = re.compile(
    r"[a-z.,]Ġ|Ġ[A-Za-z]{3}.*Ġ|Ċ(?![a-z])|▁[A-Za-z]|<0x[0-9A-F]{2}>|â€|Ã[\x80-\xbf]|ðŸ|[\xe0-\xf4][\x80-\xbf]{2}"
)
_OTHER_SCRIPT = re.compile(r"[\u0400-\u052f\u0590-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
THINK_TAG = re.compile(r"</?think(?:ing)?>|\[/?THINK\]|◁/?think▷", re.IGNORECASE)
_WINDOW, _ANCHOR, _REPEATS = 500, 24, 4
_SHORTEST_LOOP, _SHORTEST_RULE = 90, 250  # characters; a row of dashes may be a table's


def leaked_token(text: str) -> bool:
    return bool(_SPECIAL_TOKEN.search(text))


def undecoded(text: str) -> bool:
    return bool(_UNDECODED.search(text))


def broken_characters(text: str) -> bool:
    """At the very end, the limit on tokens may have cut one."""
    return "\ufffd" in text.rstrip("\ufffd")


def other_script(text: str) -> int:
    """The number of letters that are neither Latin nor Greek."""
    return 0 if text.isascii() else len(_OTHER_SCRIPT.findall(text))


def _loops_at(text: str, end: int) -> bool:
    earlier = text.rfind(text[max(end - _ANCHOR, 0) : end], max(end - _WINDOW, 0), end - 1)
    period = end - _ANCHOR - earlier
    if earlier < 0 or period < 1:
        return False
    span = max(
        _REPEATS * period, _SHORTEST_LOOP if re.search(r"[^\W_]|!", text[end - period : end]) else _SHORTEST_RULE
    )
    return span <= end and text[end - span : end - period] == text[end - span + period : end]


def loops(text: str) -> bool:
    """Whether a stretch comes four times or more in a row."""
    return any(_loops_at(text, end) for end in range(len(text), _SHORTEST_LOOP - 1, -_SHORTEST_RULE // 2))


def breaks_format(body: Json, response: Response) -> bool | None:
    """None unless the request asks for JSON, and the reply is a whole answer."""
    wanted: Any = body.get("response_format")
    if dig(wanted, "type") not in ("json_schema", "json_object"):
        return None
    if response.tool_calls or response.declined:
        return None
    if response.finish_reason == "length":
        return None if response.answer.lstrip()[:1] in "{[" else True
    try:
        return bool(
            misfit(dig(wanted, "json_schema", "schema") or wanted.get("schema"), json_in(response.answer, strict=True))
        )
    except ValueError, GraderError:
        return True


def breaks_arguments(body: Json, response: Response) -> bool | None:
    if not body.get("tools") or response.finish_reason == "length":
        return None
    return any(call_fault(call, offered_tools(body)) for call in response.tool_calls)


def call_as_text(body: Json, response: Response) -> bool | None:
    return bool(TOOL_MARKUP.search(response.answer)) if body.get("tools") else None
