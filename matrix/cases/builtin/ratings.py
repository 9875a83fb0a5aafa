"""Score questions whose rubric settles the level."""

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, generate, wording
from dgem_matrix.cases.model import Case, Question

LEVELS = 4


def _rating(instructions: str, levels: list[str], level: int) -> tuple[Question, ...]:
    return (Question("rating", "score", instructions, list(levels), str(level)),)


def bands(draw: Draw, turn: int) -> Draft:
    """A measurement, beside an earlier one that does not count."""
    words = wording("ratings")
    scene, level = draw.pick(words["bands"]), turn % LEVELS
    step = draw.pick(scene["steps"])
    edges = [2, *(step * factor for factor in draw.pick(((1, 2, 3, 5), (1, 2, 4, 6), (1, 3, 6, 9))))]
    levels = [
        template.format(label=label, low=edges[index], high=edges[index + 1] - 1, unit=scene["unit"])
        for index, (template, label) in enumerate(zip(words["band_levels"], scene["labels"], strict=True))
    ]
    value = draw.within(edges[level], edges[level + 1] - 1)
    report = draw.say(draw.pick(scene["reports"]), name=draw.name(), value=value, old=draw.between(2, edges[-1]))
    return {"report": report}, _rating(draw.say(scene["question"]), levels, level)


def checklist(draw: Draw, turn: int) -> Draft:
    """How many of three named checks were passed; the notes also cover checks that the rubric leaves out."""
    words = wording("ratings")
    scene, level = draw.pick(words["checklists"]), turn % LEVELS
    checks = draw.shuffled(scene["checks"])
    passed = [index < level if index < LEVELS - 1 else draw.flip() for index in range(len(checks))]
    notes = [draw.say(check["true" if done else "false"]) for check, done in zip(checks, passed, strict=True)]
    named = "; ".join(draw.shuffled(check["rule"] for check in checks[: LEVELS - 1]))
    state = {"author": draw.name(), "notes": " ".join(draw.shuffled(notes))}
    return state, _rating(draw.say(scene["question"], checks=named), words["checklist_levels"], level)


def impact(draw: Draw, turn: int) -> Draft:
    """A rubric in words, and a writer whose tone says nothing about the level."""
    words = wording("ratings")
    scene, level = draw.pick(words["impacts"]), turn % LEVELS
    event = draw.say(draw.pick(scene["events"][level]))
    report = draw.say(draw.pick(words["tones"]), event=event, name=draw.name())
    return {"report": report}, _rating(draw.say(scene["question"]), scene["levels"], level)


MAKERS: dict[str, Maker] = {"bands": bands, "checklist": checklist, "impact": impact}


def build(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(MAKERS, seed, count, prefix)
