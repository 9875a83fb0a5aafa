"""The frozen sets of T2: the same families from other seeds, without any state of the everyday suites."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dgem_matrix.cases.builtin import grounding, languages, multi, ratings, routing, rules
from dgem_matrix.cases.builtin.draw import Maker, generate
from dgem_matrix.cases.model import Case

_ORDER_BLOCK = 150


def families() -> dict[str, Mapping[str, Maker]]:
    return {
        "languages": languages.makers(languages.any_decision),
        "rules": rules.MAKERS,
        "routing": routing.makers(),
        "grounding": grounding.MAKERS,
        "ratings": ratings.MAKERS,
        "multi": multi.MAKERS,
    }


def build(family: str, seed: int, count: int, taken: Collection[str]) -> list[Case]:
    return generate(families()[family], seed, count, f"heldout-{family}", taken)


def order(seed: int, taken: Collection[str]) -> list[Case]:
    """Choices only, since nothing else has an order of options to change."""
    blocks: dict[str, Mapping[str, Maker]] = {
        "order_routing": routing.makers(),
        "order_dates": {"date_order": rules.date_order},
        "order_grounding": {"three_way": grounding.three_way},
        "order_languages": languages.makers(languages.wish),
    }
    return [
        replace(case, block=block)
        for place, (block, makers) in enumerate(blocks.items())
        for case in generate(makers, seed + place, _ORDER_BLOCK, block, taken)
    ]
