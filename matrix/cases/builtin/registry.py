"""The suites of the `builtin` matrix: each is a family, a seed, a count and an id prefix."""

from collections.abc import Callable
from functools import partial

from dgem_matrix.cases.builtin import grounding, languages, mixed, multi, ratings, routing, rules
from dgem_matrix.cases.model import Case

BUILDERS: dict[str, Callable[[], list[Case]]] = {
    "builtin_spot": partial(languages.build_spot, 101, 100, "spot"),
    "builtin_mixed": partial(mixed.build, 102, 60, "mixed"),
    "builtin_chat": partial(mixed.build, 103, 40, "chat"),
    "builtin_rules": partial(rules.build, 104, 320, "rules"),
    "builtin_routing": partial(routing.build, 105, 288, "routing"),
    "builtin_grounding": partial(grounding.build, 106, 270, "grounding"),
    "builtin_ratings": partial(ratings.build, 107, 192, "ratings"),
    "builtin_multi": partial(multi.build, 108, 108, "multi"),
    "builtin_languages": partial(languages.build, 109, 120, "languages"),
}
