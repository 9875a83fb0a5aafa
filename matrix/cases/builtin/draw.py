"""Seeded draws that are the same everywhere, and the loop that makes a family of distinct cases from them."""

import json
import random
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from dgem_matrix.cases.model import Case, Question

Wording = dict[str, Any]
Draft = tuple[Any, tuple[Question, ...]]  # a state and its questions

_WORDING = Path(__file__).parents[2] / "data" / "builtin"
_FIRST_DAY = date(2023, 1, 1)
_ATTEMPTS = 500


@cache
def wording(name: str) -> Wording:
    words: Wording = json.loads((_WORDING / f"{name}.json").read_bytes())
    return words


@cache
def _parts(template: str) -> list[list[str]]:
    return [part.split("|") for part in re.split(r"[\[\]]", template)]


class Draw:
    """Everything comes from `Random.random`, the one method whose sequence Python keeps between versions."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed).random

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def flip(self) -> bool:
        return self._random() < 0.5

    def pick[T](self, items: Sequence[T]) -> T:
        return items[int(self._random() * len(items))]

    def shuffled[T](self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())

    def sample[T](self, items: Iterable[T], count: int) -> list[T]:
        rest = list(items)
        return [rest.pop(int(self._random() * len(rest))) for _ in range(count)]

    def say(self, template: str, **slots: object) -> str:
        """Takes one side of each `[this|that]`, and fills each `{slot}`."""
        return "".join([self.pick(part) if len(part) > 1 else part[0] for part in _parts(template)]).format_map(slots)

    def name(self) -> str:
        name: str = self.pick(wording("common")["names"])
        return name

    def day(self) -> date:
        return _FIRST_DAY + timedelta(self.between(0, 1400))

    def date_text(self, day: date) -> str:
        words = wording("common")
        style: str = self.pick(words["dates"])
        return style.format(y=day.year, m=day.month, d=day.day, month=words["months"][day.month - 1])

    def margin(self, far: int) -> int:
        """A distance from a limit: none at all in about a third of draws."""
        return self.pick((0, self.between(1, min(3, far)), self.between(1, far)))

    def within(self, low: int, high: int) -> int:
        """A value of a band, on one of its edges in half of the draws."""
        return self.pick((low, high)) if self.flip() else self.between(low, high)

    def split(self, total: int, parts: int) -> list[int]:
        """Positive numbers that add up to `total`, which must be at least twice `parts`."""
        share = total // parts
        first = [self.between(share // 2, share + share // parts) for _ in range(parts - 1)]
        return self.shuffled([*first, total - sum(first)])


Maker = Callable[[Draw, int], Draft]


def yes_no(question_id: str, instructions: str, answer: bool) -> Question:
    return Question(question_id, "noul", instructions, expected="yes" if answer else "no")


def generate(
    makers: Mapping[str, Maker], seed: int, count: int, prefix: str, taken: Collection[str] = ()
) -> list[Case]:
    """Cases with distinct states, none of them `taken`, the subsets taking turns.

    A maker takes its answer from its turn, to keep balance.
    """
    draw = Draw(seed)
    subsets = list(makers)
    drafts: dict[str, tuple[str, Draft]] = {}
    for index in range(count):
        turn, place = divmod(index, len(subsets))
        subset = subsets[place]
        for _ in range(_ATTEMPTS):
            draft = makers[subset](draw, turn)
            if (state := str(draft[0])) not in drafts and state not in taken:
                drafts[state] = subset, draft
                break
        else:
            raise ValueError(f"the wording of subset {subset!r} is too small for {count} distinct cases")
    return [
        Case(f"{prefix}-{number:04d}", state, questions, subset)
        for number, (subset, (state, questions)) in enumerate(draw.shuffled(drafts.values()), 1)
    ]
