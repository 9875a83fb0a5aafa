"""Policies applied to dates, amounts and conditions."""

from datetime import timedelta

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, Wording, generate, wording, yes_no
from dgem_matrix.cases.model import Case, Question

_SATURDAY = 5


def _verdict(draw: Draw, scene: Wording, turn: int, holds: bool) -> tuple[Question, ...]:
    """Asks whether the rule is met or whether it is not, whichever gives this turn's answer."""
    answer = turn % 2 == 0
    return (yes_no("verdict", draw.say(scene["met" if holds == answer else "unmet"]), answer),)


def window(draw: Draw, turn: int) -> Draft:
    scene = draw.pick(wording("rules")["window"])
    days, holds, start = draw.pick((7, 10, 14, 21, 28, 30, 45, 60)), draw.flip(), draw.day()
    elapsed = days - draw.margin(days - 1) if holds else days + 1 + draw.margin(days * 2)
    facts = draw.say(
        scene["facts"],
        name=draw.name(),
        start=draw.date_text(start),
        end=draw.date_text(start + timedelta(elapsed)),
        other=draw.date_text(start - timedelta(draw.between(2, 20))),
    )
    return {"policy": draw.say(scene["policy"], days=days), "facts": facts}, _verdict(draw, scene, turn, holds)


def working_days(draw: Draw, turn: int) -> Draft:
    words = wording("rules")
    scene = draw.pick(words["working_days"])
    days, holds, first = draw.between(2, 8), draw.flip(), draw.day()
    calendar = [first + timedelta(step) for step in range(21) if (first.weekday() + step) % 7 < _SATURDAY]
    elapsed = days - draw.margin(days - 1) if holds else days + 1 + draw.margin(5)
    start, end = (
        f"{words['weekdays'][day.weekday()]}, {draw.date_text(day)}" for day in (calendar[0], calendar[elapsed])
    )
    state = {
        "policy": f"{draw.say(scene['policy'], days=days)} {words['working_days_note']}",
        "facts": draw.say(scene["facts"], name=draw.name(), start=start, end=end),
    }
    return state, _verdict(draw, scene, turn, holds)


def threshold(draw: Draw, turn: int) -> Draft:
    scene = draw.pick(wording("rules")["threshold"])
    limit, holds, inclusive = draw.between(8, 40) * 5, draw.flip(), draw.flip()
    inward = 1 if scene["limit_is"] == "floor" else -1
    last_inside = limit if inclusive else limit + inward
    total = last_inside + inward * (draw.margin(limit // 2) if holds else -1 - draw.margin(limit // 2))
    count = draw.between(1, 3)
    lines = [
        draw.say(scene["line"], thing=thing, amount=amount)
        for thing, amount in zip(draw.sample(scene["things"], count), draw.split(total, count), strict=True)
    ]
    state = {
        "policy": draw.say(scene["policy"], bound=draw.say(scene["inclusive" if inclusive else "strict"], limit=limit)),
        "items": lines,
        "note": draw.say(scene["note"], name=draw.name(), amount=draw.between(5, limit)),
    }
    return state, _verdict(draw, scene, turn, holds)


def conditions(draw: Draw, turn: int) -> Draft:
    """Two requirements and an exception. A refusal has exactly one cause, so every clause has to be read."""
    scene = draw.pick(wording("rules")["conditions"])
    first, second, unused = draw.shuffled(scene["requirements"])
    exception, holds = draw.pick(scene["exceptions"]), draw.flip()
    cause = None if holds else draw.pick((first, second, exception))
    truths = (first, cause is not first), (second, cause is not second), (exception, cause is exception)
    facts = [draw.say(clause["true" if truth else "false"]) for clause, truth in (*truths, (unused, draw.flip()))]
    state = {
        "policy": draw.say(scene["policy"], first=first["rule"], second=second["rule"], exception=exception["rule"]),
        "person": draw.name(),
        "facts": " ".join(draw.shuffled(facts)),
    }
    return state, _verdict(draw, scene, turn, holds)


def date_order(draw: Draw, turn: int) -> Draft:
    scene = draw.pick(wording("rules")["date_order"])
    things, start, reach = draw.sample(scene["things"], 4), draw.day(), draw.pick((12, 60, 400))
    days = [start + timedelta(step) for step in sorted(draw.sample(range(reach), 4))]
    rank, instructions = draw.pick(scene["questions"])
    right = things[turn % 4]
    ordered = draw.shuffled(thing for thing in things if thing != right)
    ordered.insert(rank, right)
    lines = [
        draw.say(scene["line"], thing=thing, date=draw.date_text(day)) for thing, day in zip(ordered, days, strict=True)
    ]
    question = Question("which", "choice", instructions, dict.fromkeys(things), right)
    return {"notes": " ".join(draw.shuffled(lines))}, (question,)


MAKERS: dict[str, Maker] = {
    "window": window,
    "working_days": working_days,
    "threshold": threshold,
    "conditions": conditions,
    "date_order": date_order,
}


def build(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(MAKERS, seed, count, prefix)
