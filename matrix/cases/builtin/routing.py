"""Which team a message is for."""

from functools import partial

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, Wording, generate, wording
from dgem_matrix.cases.model import Case, Question

OPTIONS = 6


def team_question(draw: Draw, teams: Wording, right: str, among: list[str], place: int, instructions: str) -> Question:
    """A choice of the teams `among`, shuffled, with the right one put at `place`."""
    names = draw.shuffled(among)
    names.insert(place % (len(among) + 1), right)
    return Question("team", "choice", instructions, {name: teams[name]["about"] for name in names}, right)


def _route(style: str, options: int, draw: Draw, turn: int) -> Draft:
    words = wording("routing")
    desks = words["desks"]
    teams = desks[turn % len(desks)]
    topic = list(teams)[turn // len(desks) % len(teams)]
    others = draw.shuffled(name for name in teams if name != topic)
    decoy = teams[others[0]]
    message = draw.say(
        draw.pick(words["styles"][style]),
        request=draw.say(draw.pick(teams[topic]["requests"])),
        old=draw.say(draw.pick(decoy["requests"])),
        wrong=decoy["about"],
        name=draw.name(),
    )
    right, among = topic, others[: options - 1]
    if style == "catch_all":
        teams = teams | {"other": words["other"]}
        right, among = ("other", among) if draw.between(1, options) == 1 else (topic, [*among[:-1], "other"])
    place = turn + turn // options  # drifts against the cycle of teams, so that no team keeps a place
    return {"message": message}, (team_question(draw, teams, right, among, place, draw.say(words["question"])),)


def makers(options: int = OPTIONS) -> dict[str, Maker]:
    words = wording("routing")
    widest = min(len(teams) for teams in words["desks"])
    if not 3 <= options <= widest:
        raise ValueError(f"routing takes 3 to {widest} options, not {options}")
    return {style: partial(_route, style, options) for style in words["styles"]}


def build(seed: int, count: int, prefix: str, options: int = OPTIONS) -> list[Case]:
    return generate(makers(options), seed, count, prefix)
