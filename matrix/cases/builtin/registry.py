"""The generated suites of the `builtin` matrix: each is a family, a seed and a count."""

from collections.abc import Callable
from functools import cache, partial

from dgem_matrix.cases.builtin import grounding, heldout, languages, mixed, multi, ratings, routing, rules, wide
from dgem_matrix.cases.model import Case

Builders = dict[str, Callable[[], list[Case]]]


def _states(builders: Builders) -> frozenset[str]:
    return frozenset(str(case.state) for build in builders.values() for case in build())


@cache
def _everyday_states() -> frozenset[str]:
    return _states(EVERYDAY)


def _held_out(family: str, seed: int, count: int) -> list[Case]:
    return heldout.build(family, seed, count, _everyday_states())


def _order() -> list[Case]:
    return heldout.order(301, _everyday_states() | _states(HELD_OUT))


EVERYDAY: Builders = {
    "builtin_spot": partial(languages.build_spot, 101, 100, "spot"),
    "builtin_mixed": partial(mixed.build, 102, 60, "mixed"),
    "builtin_chat": partial(mixed.build, 103, 40, "chat"),
    "builtin_rules": partial(rules.build, 104, 280, "rules"),
    "builtin_routing": partial(routing.build, 105, 240, "routing"),
    "builtin_grounding": partial(grounding.build_yes_no, 106, 224, "grounding"),
    "builtin_ratings": partial(ratings.build, 107, 192, "ratings"),
    "builtin_multi": partial(multi.build, 108, 108, "multi"),
    "builtin_languages": partial(languages.build, 109, 120, "languages"),
    "builtin_wide": partial(wide.build, 110, 60, "wide"),
}
HELD_OUT: Builders = {
    "heldout_languages": partial(_held_out, "languages", 201, 720),
    "heldout_rules": partial(_held_out, "rules", 202, 600),
    "heldout_routing": partial(_held_out, "routing", 203, 432),
    "heldout_grounding": partial(_held_out, "grounding", 204, 540),
    "heldout_ratings": partial(_held_out, "ratings", 205, 312),
    "heldout_multi": partial(_held_out, "multi", 206, 396),
}
BUILDERS: Builders = {**EVERYDAY, **HELD_OUT, "builtin_order": _order}
