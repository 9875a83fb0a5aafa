"""The few things that the simulated model can do. To anything else it replies with words that only look like prose."""

import base64
import io
import json
import math
import re
from typing import Any

from dgem_matrix.checks.tools import offered_tools
from dgem_matrix.jsonio import Json, dig, listed_in
from dgem_matrix.response import ToolCall
from dgem_matrix.standin.chat.prompt import Prompt
from dgem_matrix.standin.identity import digest
from dgem_matrix.standin.refusals import invalid

_CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Egypt": "Cairo",
    "Canada": "Ottawa",
}
_COLOURS = {
    "red": (255, 0, 0),
    "green": (0, 160, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "white": (255, 255, 255),
    "black": (0, 0, 0),
}
_IDENTIFIER = re.compile(r"\b[A-Z]*\d[\w-]*")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")


def _colour(url: str) -> str:
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        pixel = image.convert("RGB").resize((1, 1)).tobytes()
    except OSError, ValueError:
        raise invalid("an image should be a data URL") from None
    return min(_COLOURS, key=lambda name: math.dist(pixel, _COLOURS[name]))


def _recalled(prompt: Prompt) -> str:
    names = re.findall(r"the (\w+ code)", prompt.question.rpartition("What")[2])
    facts = (re.search(rf"{name} is (\w+)", prompt.text) for name in names)
    return " and ".join(fact[1] for fact in facts if fact) or "I was not told."


def known_answer(prompt: Prompt) -> str | None:
    question = prompt.question
    if prompt.answers_a_tool:
        return f"The tool says: {question}"
    if asked := re.search(r"Repeat this[^:\n]*: (.+)", question):
        return asked[1]
    if asked := re.search(r"Count from (\d{1,4}) to (\d{1,4})", question):
        return ", ".join(map(str, range(int(asked[1]), int(asked[2]) + 1)))
    if re.search(r"What (is|are) the \w+ code", question):
        return _recalled(prompt)
    if asked := re.search(r"(\d{1,9}) \+ (\d{1,9})(?! =)", question):
        return str(int(asked[1]) + int(asked[2]))
    if asked := re.search(r"capital of (\w+)", question):
        return _CAPITALS.get(asked[1])
    if re.search(r"What colou?r", question):
        return _colour(prompt.images[0]) if prompt.images else "I see no image."
    if asked := re.search(r"Say hello\D*?([A-Z]*\d\w*)", question):
        return f"Hello, {asked[1]}!"
    letters = re.findall(r"(?m)^([A-Z])\. ", question)
    return letters[digest(prompt.text) % len(letters)] if letters else None


def mentioned(question: str) -> list[str]:
    """What a call's arguments are taken from."""
    return _IDENTIFIER.findall(question) or _NAME.findall(question)[-1:] or ["none"]


def instance(schema: Any, word: str) -> Any:
    """A value that fits a JSON Schema without references."""
    if not isinstance(schema, dict):
        return word
    if "const" in schema or listed_in(schema.get("enum")):
        choices = listed_in(schema.get("enum")) or [schema["const"]]
        return word if word in choices else choices[0]
    if isinstance(fields := schema.get("properties"), dict):
        return {name: instance(field, word) for name, field in fields.items()}
    number = int(word) if word.isdecimal() else schema.get("minimum", 1)
    plain: Json = {
        "integer": number,
        "number": number,
        "boolean": True,
        "null": None,
        "object": {},
        "array": [instance(schema.get("items"), word)],
    }
    return plain.get(str(dig(listed_in(schema.get("type")), 0) or schema.get("type")), word)


def wanted_calls(prompt: Prompt, choice: Any) -> list[ToolCall]:
    """The tool whose name shares most words with the question, once for each thing that it mentions."""
    tools, said = offered_tools(prompt.body), prompt.question.lower().replace("look up", "lookup")

    def fit(name: str) -> float:
        words = name.lower().removeprefix("get_").split("_")
        return sum(word in said for word in words) / len(words)

    name = dig(choice, "function", "name") or max(tools, key=fit, default=None)
    if (
        name not in tools
        or choice == "none"
        or (choice in (None, "auto") and (fit(name) <= 0.5 or prompt.answers_a_tool))
    ):
        return []
    return [
        ToolCall(name, json.dumps(instance(tools[name] or {"type": "object"}, word)))
        for word in mentioned(prompt.question)[:4]
    ]


def in_format(prompt: Prompt) -> str | None:
    wanted, word = prompt.body.get("response_format"), mentioned(prompt.question)[0]
    schema = {"json_schema": dig(wanted, "json_schema", "schema"), "json_object": {"properties": {"answer": {}}}}.get(
        str(dig(wanted, "type"))
    )
    return json.dumps(instance(schema, word), ensure_ascii=False) if schema else None
