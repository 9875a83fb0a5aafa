"""The probes of each area. Stored runs pair with them by their text, so a change here is a new matrix version."""

import base64
import struct
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.serving.drafting import ECHO_TOKENS, Area, say, user
from dgem_matrix.cases.wording import wording
from dgem_matrix.jsonio import Json

AT_ONCE = 32
_HOT = 1.3
LENGTHS = {1_400: 3, 3_000: 3, 6_500: 3, 28_000: 2}  # tokens, each within a usual context; and how many probes
_COLOURS = {"red": (220, 20, 20), "green": (20, 160, 40), "blue": (20, 50, 220), "yellow": (250, 225, 20)}
_TOP_LOGPROBS: Json = {"logprobs": True, "top_logprobs": 5}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _format(properties: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": _object(properties)}}


def _offered() -> list[Json]:
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool["description"],
                "parameters": _object({tool["argument"]: {"type": "string"}}),
            },
        }
        for name, tool in wording("serving")["tools"].items()
    ]


def _after_a_call(question: str, result: str, **thought: str) -> list[Json]:
    call = {
        "id": "call00001",
        "type": "function",
        "function": {"name": "lookup_order", "arguments": '{"order_id": "last"}'},
    }
    turn = {"role": "assistant", "content": "", "tool_calls": [call], **thought}
    return [user(question), turn, {"role": "tool", "tool_call_id": call["id"], "content": result}]


def _tools(area: Area) -> None:
    def add(kind: str, key: str, limit: int = 64, needs: str = "tools", **more: Any) -> Case:
        codes = {"code": area.code(), "second": area.code()}
        return area.add(kind, say(key, **codes), limit, needs=needs, tools=_offered(), **more)

    for _ in range(5):
        area.stream(add("call", "order"))
    for _ in range(3):
        area.stream(add("two calls", "two_orders", 96))
    for _ in range(4):
        add("no tool", "order", ECHO_TOKENS, "`tool_choice` none", tool_choice="none")
        add("required tool", "no_need", needs="`tool_choice` required", tool_choice="required")
        add(
            "named tool",
            "order",
            needs="a named `tool_choice`",
            tool_choice={"type": "function", "function": {"name": "cancel_order"}},
        )
    for code in (area.code() for _ in range(3)):
        messages = _after_a_call(say("tool_question"), say("tool_result", code=code))
        area.add("tool result", messages, 48, needs="tool turns", notes={"wanted": code}, tools=_offered())


def _stopping(area: Area) -> None:
    for first in (1, 101, 301):
        area.add("long", say("count", first=first, last=first + 199), 400)
    for country in wording("serving")["countries"]:
        area.add("one word", say("one_word", country=country), 128)
    for first in (1, 11):
        area.stream(
            area.add(
                "stop",
                say("count", first=first, last=first + 19),
                96,
                needs="`stop`",
                stop=[f", {first + 5}, {first + 6}"],
            )
        )
    sentence = say("copy", text=say("stop_sentence", code=area.code()))
    area.stream(area.add("stop", sentence, needs="`stop`", stop=[say("stop")]))
    for first in (1, 21, 41):
        counting = say("count", first=first, last=first + 39)
        area.add("limit", counting, 8)
        area.add("limit", counting, needs="`max_completion_tokens`", max_completion_tokens=8)


def _text(area: Area) -> None:
    words = wording("serving")
    for text in (sentence.format(code=area.code()) for sentence in words["sentences"]):
        area.stream(area.add("copy", say("copy", text=text), 48, notes={"wanted": text}))
    for rare in words["rare"]:
        text = rare.format(code=area.code())
        area.stream(area.add("rare", say("copy", text=text), 64, notes={"wanted": text}))
        forced = _format({"text": {"type": "string", "enum": [text]}})  # then any model writes it
        area.stream(
            area.add(
                "forced",
                say("copy", text=text),
                128,
                needs="a JSON schema",
                notes={"wanted": text},
                response_format=forced,
            )
        )


def _structure(area: Area) -> None:
    for code in (area.code() for _ in range(3)):
        fields = {
            "customer": {"type": "string", "enum": [code]},
            "mood": {"type": "string", "enum": ["warm", "formal"]},
            "urgent": {"type": "boolean"},
        }
        area.stream(
            area.add("schema", say("greet", code=code), 64, needs="a JSON schema", response_format=_format(fields))
        )
    for _ in range(2):
        area.add(
            "json mode",
            say("as_json", code=area.code()),
            48,
            needs="JSON mode",
            response_format={"type": "json_object"},
        )


def _reasoning(area: Area) -> None:
    def a_sum() -> str:
        return say("sum", first=area.draw.randint(11, 49), second=area.draw.randint(11, 49))

    for _ in range(3):
        area.stream(area.add("think", a_sum()))
        area.add("switch", a_sum(), needs="`enable_thinking`", chat_template_kwargs={"enable_thinking": False})
        area.add("effort", a_sum(), needs="`reasoning_effort` none", reasoning_effort="none")

    def in_a_chat(**thought: str) -> list[Json]:
        return [
            user(say("sum", first=20, second=22)),
            {"role": "assistant", "content": "42", **thought},
            user(say("again")),
        ]

    in_a_call = partial(_after_a_call, say("tool_question"), say("tool_result", code=area.code()))
    histories: list[tuple[Callable[..., list[Json]], str | None, Json]] = [
        (in_a_chat, None, {}),
        (in_a_call, "tool turns", {"tools": _offered()}),
    ]
    for history, needs, more in histories:
        plain = area.add("history", history(), needs=needs, **more)
        for key in ("reasoning_content", "reasoning"):
            needed = " with ".join(filter(None, (needs, f"`{key}` in a message")))
            area.add("sent back", history(**{key: say("thought")}), needs=needed, notes={"twin": plain.id}, **more)


def _template(area: Area) -> None:
    for _ in range(4):
        code = area.code()
        system = [{"role": "system", "content": say("fact", code=code)}, user(say("recall"))]
        area.add("system", system, needs="a system message", notes={"wanted": code})
        code = area.code()
        turns = [user(say("fact", code=code)), {"role": "assistant", "content": say("noted")}, user(say("recall"))]
        area.add("turns", turns, notes={"wanted": code})


def _context(area: Area) -> None:
    for tokens, count in LENGTHS.items():
        for _ in range(count):
            first, last = area.code(), area.code()
            text = " ".join((say("first_fact", code=first), area.padding(tokens), say("last_fact", second=last)))
            notes = {"wanted": first, "last": last, "tokens": tokens}
            area.add("long prompt", f"{text}\n\n{say('recall_both')}", 40, notes=notes)


def _cache(area: Area) -> None:
    prefix = area.padding(600)
    asked = [(f"{prefix}\n\n{say('echo', code=code)}", code) for code in (area.code() for _ in range(5))]
    for number, (text, code) in enumerate([*asked, *asked[:2]]):
        area.add("warm" if number else "cold", text, notes={"wanted": code})


def _load(area: Area) -> None:
    for code in (area.code() for _ in range(AT_ONCE)):
        area.add("echo", say("echo", code=code), notes={"wanted": code})


def _sampling(area: Area) -> None:
    for _ in range(4):
        area.add("greedy", say("invent"), 20)
        area.add("hot", say("invent"), 20, needs="`temperature`", temperature=_HOT)
        area.add("narrow", say("invent"), 20, needs="`top_p`", temperature=_HOT, top_p=0.01)


def _divergence(area: Area) -> None:
    for question in wording("serving")["openings"]:
        area.add("opening", question, 16, needs="logprobs", **_TOP_LOGPROBS)


def _square(colour: tuple[int, int, int], side: int = 64) -> str:
    """A PNG with a palette of one colour, not compressed, so that its bytes are the same on every machine."""

    def chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header, rows = struct.pack(">IIBBBBB", side, side, 1, 3, 0, 0, 0), bytes(side * (side // 8 + 1))
    chunks = (
        chunk(b"IHDR", header),
        chunk(b"PLTE", bytes(colour)),
        chunk(b"IDAT", zlib.compress(rows, 0)),
        chunk(b"IEND", b""),
    )
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(chunks)).decode()


def _images(area: Area) -> None:
    for name, colour in _COLOURS.items():
        parts: list[Json] = [
            {"type": "image_url", "image_url": {"url": _square(colour)}},
            {"type": "text", "text": say("colour")},
        ]
        area.add("image", [user(parts)], needs="images", notes={"wanted": name})


_AREAS = (
    _tools,
    _stopping,
    _text,
    _structure,
    _reasoning,
    _template,
    _context,
    _cache,
    _load,
    _sampling,
    _divergence,
    _images,
)


def _probes(fill: Callable[[Area], None]) -> list[Case]:
    fill(area := Area(fill.__name__))
    return area.probes


SERVING: dict[str, Callable[[], list[Case]]] = {f"serving{fill.__name__}": partial(_probes, fill) for fill in _AREAS}
