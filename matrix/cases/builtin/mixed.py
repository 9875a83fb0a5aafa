"""A cross-section of the English families. The subset is the family."""

from functools import partial

from dgem_matrix.cases.builtin import grounding, multi, ratings, routing, rules
from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, generate
from dgem_matrix.cases.model import Case


def _in_turn(makers: list[Maker], draw: Draw, turn: int) -> Draft:
    lap, place = divmod(turn, len(makers))
    return makers[place](draw, lap + place)  # the offset keeps a short suite from asking for first answers only


def build(seed: int, count: int, prefix: str) -> list[Case]:
    families = {
        "rules": rules.MAKERS,
        "routing": routing.makers(),
        "grounding": grounding.MAKERS,
        "ratings": ratings.MAKERS,
        "multi": multi.MAKERS,
    }
    makers = {family: partial(_in_turn, list(subsets.values())) for family, subsets in families.items()}
    return generate(makers, seed, count, prefix)
