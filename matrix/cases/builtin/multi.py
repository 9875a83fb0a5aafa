"""Several questions on one record, with answers that are independent of each other."""

from datetime import timedelta
from functools import partial

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, generate, wording, yes_no
from dgem_matrix.cases.builtin.routing import team_question
from dgem_matrix.cases.model import Case, Question

_TEAMS = 4


def _record(extra_questions: int, draw: Draw, turn: int) -> Draft:
    words = wording("multi")
    teams = draw.pick(wording("routing")["desks"])
    topic, *others = draw.sample(teams, _TEAMS)
    wants_call, overdue, level = turn % 2 == 0, turn // 2 % 2 == 0, turn % 3
    today, contacts = draw.day(), draw.within(*words["contact_bands"][level])
    due = today + timedelta(-1 - draw.margin(40) if overdue else draw.margin(40))
    by_phone = draw.between(0, contacts)
    request = draw.say(draw.pick(teams[topic]["requests"]))
    state = {
        "from": draw.name(),
        "message": f"{request} {draw.say(draw.pick(words['call' if wants_call else 'no_call']))}",
        "today": draw.date_text(today),
        "reply_due": draw.date_text(due),
        "earlier_contacts": {"phone": by_phone, "email": contacts - by_phone},
    }
    asks = words["questions"]
    pair = [yes_no("call", draw.say(asks["call"]), wants_call), yes_no("overdue", draw.say(asks["overdue"]), overdue)]
    extras = [
        team_question(draw, teams, topic, others, turn + turn // _TEAMS, draw.say(asks["team"])),
        Question("effort", "score", draw.say(asks["effort"]), list(words["contact_levels"]), str(level)),
    ]
    return state, tuple(draw.shuffled(pair + draw.sample(extras, extra_questions)))


# A dgem server reads yes/no questions apart in requests of two or three questions, and together in larger ones.
MAKERS: dict[str, Maker] = {
    "two_questions": partial(_record, 0),
    "three_questions": partial(_record, 1),
    "four_questions": partial(_record, 2),
}


def build(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(MAKERS, seed, count, prefix)
