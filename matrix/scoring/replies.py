"""Stored chat replies beside their requests, and how often each side's show something."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter
from statistics import fmean

import numpy as np

from dgem_matrix.cases.model import Case
from dgem_matrix.findings import Example
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response, shown_reply
from dgem_matrix.scoring.exact import sign_flip_p
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import Floats
from dgem_matrix.store.rows import Row, response_in


@dataclass
class StoredReply:
    suite: str
    run: int
    case: Case
    row: Row
    parameters: Json  # the target's own

    @property
    def key(self) -> tuple[str, str]:
        return self.suite, self.case.id

    @property
    def body(self) -> Json:
        return self.case.body if self.case.is_probe else self.case.body | self.parameters

    @cached_property
    def response(self) -> Response:
        return response_in(self.row)

    @cached_property
    def answer(self) -> str:
        return self.response.answer

    @property
    def has_come(self) -> bool:
        """Whole or not, the model wrote it."""
        return self.row.get("status") in (200, "truncated", "bad_answer")

    @property
    def shown(self) -> str:
        if not self.has_come:
            return f"(no reply: {self.row.get('error')})"
        ending = self.response.finish_reason
        note = (
            []
            if ending == ("tool_calls" if self.response.tool_calls else "stop") or not ending
            else [f"(finish_reason: {ending})"]
        )
        return "\n".join([shown_reply(self.response.text, self.response.tool_calls) or "(empty)", *note])


ByCase = dict[tuple[str, str], list[StoredReply]]  # by suite and case, in the order of the runs


def replies_of(scores: RunScores, target: str | None, suites: Iterable[str]) -> ByCase:
    found: ByCase = defaultdict(list)
    parameters = scores.header.target(target or "").parameters
    for suite in suites:
        for run, rows in sorted(scores.replies.get((suite, target or ""), {}).items()):
            cases = scores.cases(suite)
            for row in rows:
                case = cases.get(row["case"]) or Case(row["case"], [], ())  # a frozen set keeps none
                found[suite, case.id].append(StoredReply(suite, run, case, row, parameters))
    return dict(found)


@dataclass
class Sightings:
    """By case, whether each run showed it. Both sides have the same cases, and equally many runs of each."""

    theirs: list[list[bool]] = field(default_factory=list)
    ours: list[list[bool]] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    @property
    def cases(self) -> int:
        """In which the candidate showed it."""
        return sum(map(any, self.ours))

    @property
    def baseline_is_clean(self) -> bool:
        return not any(map(any, self.theirs))

    @property
    def is_new_in_many(self) -> bool:
        """Whatever its rate, chance gives five beside none in under 1% of runs."""
        return bool(self.theirs) and self.baseline_is_clean and self.cases >= 5

    @property
    def differences(self) -> Floats:
        return np.array([fmean(ours) - fmean(theirs) for theirs, ours in zip(self.theirs, self.ours, strict=False)])

    @property
    def p(self) -> float:
        """Cases are the units, since a harmless change moves all runs of a borderline one together."""
        return sign_flip_p(self.differences)

    def __str__(self) -> str:
        ours, theirs = (f"{sum(map(sum, side)):,} of {sum(map(len, side)):,}" for side in (self.ours, self.theirs))
        return f"{ours}, baseline {theirs}" if self.theirs else ours


def sightings(
    theirs: ByCase | None,
    ours: ByCase,
    shows: Callable[[StoredReply], bool | None],
    shown: Callable[[StoredReply], str] = attrgetter("shown"),
) -> Sightings:
    """`shows` gives None for a reply that could not show it."""
    found, ranked = Sightings(), []
    for key, replies in ours.items():
        before, now = (
            [(sign, one) for one in side if (sign := shows(one)) is not None]
            for side in ((theirs or {}).get(key, []), replies)
        )
        if not (runs := len(now) if theirs is None else min(len(before), len(now))):
            continue
        before, now = before[-runs:], now[-runs:]
        found.ours.append([sign for sign, _ in now])
        found.theirs += [[sign for sign, _ in before]] if before else []
        if bad := [one for sign, one in now if sign]:
            sound = min(before, key=itemgetter(0))[1] if before else None
            ranked.append(
                (
                    sum(sign for sign, _ in before) - len(bad),
                    Example(*key, shown(sound) if sound else None, shown(bad[0])),
                )
            )
    found.examples = [example for _, example in sorted(ranked, key=itemgetter(0))]
    return found
