"""Decisions on text in Russian, Thai, Hindi, Japanese and Spanish. The subset is the language."""

from collections.abc import Callable
from functools import partial

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, generate, wording, yes_no
from dgem_matrix.cases.builtin.routing import team_question
from dgem_matrix.cases.model import Case, Question

_OPTIONS = 6


def _intent(language: str, draw: Draw, turn: int) -> Draft:
    """A plain request with English options: a model that reads the script at all gets these right."""
    words = wording("languages")
    intents, local = words["intents"], words["languages"][language]
    right = list(intents)[turn % len(intents)]
    others = draw.sample((name for name in intents if name != right), _OPTIONS - 1)
    request = draw.say(draw.pick(local["requests"][right]), number=draw.between(1000, 9999))
    question = team_question(draw, intents, right, others, turn, words["question"])
    return {"message": draw.say(local["greeting"]) + request}, (question,)


def _limit(language: str, draw: Draw, turn: int) -> Draft:
    scene = draw.pick(wording("languages")["languages"][language]["limits"])
    limit, answer = draw.between(10, 60), turn % 2 == 0
    inward = 1 if scene["limit_is"] == "floor" else -1
    value = limit + inward * (draw.margin(7) if answer else -1 - draw.margin(7))
    text = draw.say(scene["text"], limit=limit * scene["scale"], value=value * scene["scale"])
    return {"text": text}, (yes_no("verdict", scene["question"], answer),)


def wish(language: str, draw: Draw, turn: int) -> Draft:
    """All three remedies are named and two are turned down, so only the grammar tells which one is wanted."""
    local = wording("languages")["languages"][language]
    remedies = draw.shuffled(local["remedies"])
    right = remedies[turn % len(remedies)]
    first, second = draw.shuffled(remedy for remedy in remedies if remedy != right)
    text = draw.say(
        draw.pick(local["wishes"]), right=right, first=first, second=second, number=draw.between(1000, 9999)
    )
    return {"text": text}, (Question("remedy", "choice", local["wish_question"], dict.fromkeys(remedies), right),)


def _native(language: str, draw: Draw, turn: int) -> Draft:
    """The question is in the language too."""
    return (_limit, wish)[turn % 2](language, draw, turn // 2)


def any_decision(language: str, draw: Draw, turn: int) -> Draft:
    return (_intent, _limit, wish)[turn % 3](language, draw, turn // 3)


def makers(maker: Callable[[str, Draw, int], Draft]) -> dict[str, Maker]:
    return {code: partial(maker, code) for code in wording("languages")["languages"]}


def build_spot(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(makers(_intent), seed, count, prefix)


def build(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(makers(_native), seed, count, prefix)
