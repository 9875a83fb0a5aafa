"""Turns the body of either route into one checked request."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pydantic_core

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Question
from dgem_matrix.jsonio import Json
from dgem_matrix.standin.refusals import BadSchema, HangUp, invalid

MAX_QUESTIONS = 64
MAX_SAMPLES = 32
OPTION_LIMITS = {"az": 26, "az_aa": 52, "az_lower": 52}


@dataclass(frozen=True, slots=True)
class Asked:
    question: Question
    alone: bool
    depends_on: list[str]
    ask_if: dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class DecisionRequest:
    state: str  # as the model sees it
    images: Sequence[bytes]
    instructions: Any
    questions: list[Asked]
    samples: int | None  # None is "auto"
    auto_max: int
    auto_threshold: float
    layout: str
    isolate: str
    think: int
    labels: str
    seed_token: str


def parse_body(raw: bytes) -> Json:
    try:
        body = pydantic_core.from_json(raw)
    except ValueError as error:
        raise invalid(f"invalid body: {error}") from None
    if not isinstance(body, dict):
        raise HangUp
    try:
        int(body.get("seed", 42))
    except TypeError, ValueError, OverflowError:
        raise HangUp from None
    return body


def from_systemone(body: Json, later: bool, uploads: Sequence[bytes] = ()) -> DecisionRequest:
    questions, state = body.get("questions"), body.get("state")
    if not questions or not isinstance(questions, dict):
        raise BadSchema("questions: needs a non-empty map of id to question")
    if state is None:
        raise BadSchema("state: required")
    if isinstance(body.get("ask"), list) and any(name not in body["ask"] for name in questions):
        raise HangUp
    listed = body.get("images") or []
    if not isinstance(listed, list):
        raise BadSchema("images: must be a list")
    images = [*(_image(image, index) for index, image in enumerate(listed)), *uploads]
    asked = [_systemone_question(name, _object(spec)) for name, spec in questions.items()]
    return _request(jsonio.as_text(state), images, body, asked, later)


def from_chat(body: Json, later: bool) -> DecisionRequest:
    match body.get("messages"):
        case [{"role": "system" | "developer", "content": system}, {"role": "user", "content": user}]:
            (schema_text, _), (state, images) = _content(system, later), _content(user, later)
        case _:
            raise invalid("send exactly two messages: the schema as system, then the state as user")
    try:
        schema = pydantic_core.from_json(schema_text)
        if not images:
            pydantic_core.from_json(state)
    except ValueError as error:
        raise invalid(f"system must be a JSON question schema and user a JSON state: {error}") from None
    questions = schema.get("questions") if isinstance(schema, dict) else None
    if not questions or not isinstance(questions, list):
        raise BadSchema("schema needs a non-empty questions array")
    return _request(state.strip(), images, schema, [_chat_question(_object(spec)) for spec in questions], later)


def _content(content: Any, later: bool) -> tuple[str, list[bytes]]:
    if not isinstance(content, list):
        return content if isinstance(content, str) else "", []
    text, images = "", list[bytes]()
    for part in content:
        match part:
            case {"type": "text", "text": str(piece)}:
                text += piece
            case {"type": "image_url", "image_url": {"url": url}}:
                images.append(_image(url, len(images)))
            case {"type": str(kind)} if later and ("audio" in kind or "video" in kind):
                raise invalid("audio and video are not supported")
    return text, images


def _image(image: Any, index: int) -> bytes:
    match image:
        case {"content_type": str(media), "base64": str(encoded)}:
            pass
        case str() if image.startswith("data:"):
            media, _, encoded = image.removeprefix("data:").partition(";base64,")
        case _:
            media = encoded = ""
    if not media.startswith("image/") or "svg" in media or not encoded:
        raise BadSchema(f"images[{index}]: must be a raster image in base64")
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise BadSchema(f"images[{index}]: is not valid base64") from None


def _object(spec: Any) -> Json:
    if not isinstance(spec, dict):
        raise BadSchema("each question must be an object")
    return spec


def _systemone_question(name: str, spec: Json) -> Asked:
    return _asked(name, spec.get("type"), spec.get("criteria"), spec)


def _chat_question(spec: Json) -> Asked:
    name, kind = str(spec.get("id", "")), spec.get("type")
    if kind == "choice":
        listed = spec.get("options")
        options = [o if isinstance(o, dict) else {"name": o} for o in (listed if isinstance(listed, list) else ())]
        return _asked(name, kind, {str(o.get("name")): o.get("description") for o in options}, spec)
    if kind == "score":
        return _asked(name, kind, spec.get("levels") or [], spec)
    return _asked(name, "noul" if kind in ("boolean", "bool") else kind, spec.get("criteria"), spec)


def _asked(name: str, kind: Any, criteria: Any, spec: Json) -> Asked:
    name = name.strip()
    if not name or ":" in name or "\n" in name:
        raise BadSchema(f"question {name!r}: an id must be non-empty, with no ':' or newline")
    if kind not in ("noul", "choice", "score"):
        raise BadSchema(f"question {name!r}: unknown type {kind!r}")
    if not isinstance(criteria, list if kind == "score" else dict) and (kind != "noul" or criteria is not None):
        raise BadSchema(f"question {name!r}: {kind} criteria must be {'a list' if kind == 'score' else 'a map'}")
    depends_on, ask_if = spec.get("depends_on") or [], spec.get("ask_if") or {}
    if not (isinstance(ask_if, dict) and all(isinstance(names, list) for names in (depends_on, *ask_if.values()))):
        raise BadSchema(f"question {name!r}: depends_on must be a list of ids, and ask_if a map of id to answers")
    question = Question(name, kind, spec.get("instructions"), criteria)
    return Asked(question, bool(spec.get("alone")), [*map(str, depends_on), *ask_if], ask_if)


def _request(state: str, images: list[bytes], options: Json, questions: list[Asked], later: bool) -> DecisionRequest:
    labels = _one_of(options, "labels", *OPTION_LIMITS) if later else "az"
    if len(questions) > MAX_QUESTIONS:
        raise BadSchema(f"at most {MAX_QUESTIONS} questions in a request")
    seen = set()
    for asked in questions:
        name, alternatives = asked.question.id, len(asked.question.labels)
        if name in seen:
            raise BadSchema(f"duplicate question id {name!r}")
        if alternatives < 2:
            raise BadSchema(f"question {name!r}: needs at least two alternatives")
        if alternatives > OPTION_LIMITS[labels]:
            raise BadSchema(f"question {name!r}: at most {OPTION_LIMITS[labels]} alternatives")
        seen.add(name)
    think, threshold = options.get("think") or 0, options.get("auto_threshold", 0.1)
    if not (isinstance(think, int) and 0 <= think <= 4096):
        raise BadSchema("think must be a token budget from 0 to 4096")
    if not isinstance(threshold, int | float):
        raise BadSchema("auto_threshold must be a number")
    return DecisionRequest(
        state=state,
        images=images,
        instructions=options.get("instructions"),
        questions=questions,
        samples=None if options.get("samples") == "auto" else _count(options, "samples", 1),
        auto_max=_count(options, "auto_max", 4),
        auto_threshold=threshold,
        layout=_one_of(options, "layout", "document_first", "schema_first"),
        isolate=_one_of(options, "isolate", "auto", "noul", "none", "all"),
        think=think,
        labels=labels,
        seed_token=_one_of(options, "seed_token", "random", "fixed") if later else "random",
    )


def _count(options: Json, name: str, default: int) -> int:
    text = str(options.get(name, default))
    if not text.isdecimal() or len(text) > 20 or int(text) < 1:
        raise BadSchema(f"{name} must be a positive count")
    return min(int(text), MAX_SAMPLES)


def _one_of(options: Json, name: str, *allowed: str) -> str:
    """The first is the default."""
    value = options.get(name) or allowed[0]
    if value not in allowed:
        raise BadSchema(f"{name} must be one of {', '.join(allowed)}")
    return str(value)
