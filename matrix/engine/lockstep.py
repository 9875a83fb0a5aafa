"""A quick run's first answers: cases in one seeded order across suites, the targets in step, until FAIL is certain."""

import asyncio
import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.gates.budget import EARLY_STOP_SHARE
from dgem_matrix.scoring.betting import Wager
from dgem_matrix.scoring.paired import Side
from dgem_matrix.store.manifest import EarlyStop, Step
from dgem_matrix.store.rows import Row

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan

BLOCK = 8  # cases between two looks
_LEAST_LEAD = 48  # cases by which a target may be ahead of the last look


def _side(rows: Sequence[Row | None]) -> Side:
    def odds(row: Row | None) -> tuple[float, float]:
        shares = dict((row or {}).get("probabilities") or {})
        gold = shares.pop(str(row and row.get("expected")), 0.0)
        return (gold, max(shares.values())) if shares else (math.nan, math.nan)

    answered = np.array([[bool(row and row.get("status") == 200) for row in rows]])
    right = np.array([[bool(row and row.get("accurate")) for row in rows]])
    gold, rival = np.array([list(map(odds, rows))]).transpose(2, 0, 1)
    return Side.of(answered.astype(np.int64), right & answered, gold, rival)


def lockstep_steps(plan: Plan) -> list[Step]:
    """Those that can stop early: the first run of each labelled suite that the baseline has too."""
    baseline = plan.baseline or ""
    return [
        step
        for step in plan.steps
        if step.run == 1 and step.suite in plan.matrix.scored and not plan.targets[step.target].is_competitor
        if plan.matrix.scored[step.suite].asks_by_case(plan.clients.get(step.suite))
        if step.suite not in plan.graders  # it grades only once the asking is over
        if any(case.checks or case.questions for case in plan.cases[step.suite])
        if Step(step.suite, baseline) in plan.steps
        or (baseline in plan.recordings and plan.recordings[baseline].rows(step.suite))
    ]


class Lockstep:
    """Cases are looked at in their order, never as they arrive: a wrong answer may come sooner than a right one."""

    def __init__(self, plan: Plan, steps: Sequence[Step]) -> None:
        self.steps, self._baseline = steps, plan.baseline or ""
        suites = list(dict.fromkeys(step.suite for step in steps))
        self._order = [(suite, case) for suite in suites for case in plan.cases[suite]]
        Random(0).shuffle(self._order)
        self._places = {(suite, case.id): place for place, (suite, case) in enumerate(self._order)}
        self._answers: dict[int, dict[str, list[Row]]] = defaultdict(dict)  # by place and target, until looked at
        self._asking = set(steps)
        self._looked, self._counted = 0, set[str]()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._lead = _LEAST_LEAD
        thresholds, candidates = plan.matrix.thresholds, (name for name in plan.names if name != self._baseline)
        alpha, least = thresholds.false_alarm_budget * EARLY_STOP_SHARE, thresholds.tier_drop_pp / 100
        self._wagers = {
            name: Wager(alpha, least)
            for name in candidates
            if name in plan.recordings or not plan.targets[name].is_competitor
        }
        self._certain: dict[str, EarlyStop] = {}
        for name, recording in plan.recordings.items():
            for suite in suites:
                self._keep(Step(suite, name), (recording.rows(suite) or [[]])[0])

    @property
    def stopped(self) -> dict[str, EarlyStop]:
        """Empty unless every candidate's loss is certain while there are cases left."""
        return self._certain if self._certain.keys() == self._wagers.keys() else {}

    def place(self, step: Step, case: Case) -> int:
        return self._places[step.suite, case.id]

    async def turn(self, step: Step, case: Case, in_flight: int) -> bool:
        """False if the run has stopped. `in_flight` is what the target may be sent at once."""
        self._lead = max(self._lead, 3 * in_flight)
        if not self.stopped:
            turn = asyncio.get_running_loop().create_future()
            heapq.heappush(self._waiting, (self.place(step, case), id(turn), turn))
            self._admit()
            await turn
        return not self.stopped

    def _admit(self) -> None:
        while self._waiting and (self.stopped or self._waiting[0][0] < self._looked + self._lead):
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                turn.set_result(None)

    def _keep(self, step: Step, rows: Iterable[Row]) -> None:
        for row in rows:
            if (place := self._places.get((step.suite, row["case"]), -1)) >= self._looked:
                self._answers[place].setdefault(step.target, []).append(row)

    def answered(self, step: Step, rows: list[Row]) -> None:
        """Those of a step's second attempt come too late to count twice."""
        self._keep(
            step,
            [row for row in rows if step.target not in self._answers.get(self._places[step.suite, row["case"]], ())],
        )
        self._look()

    def ended(self, step: Step) -> None:
        """Nobody waits for what it has not answered."""
        self._asking.discard(step)
        self._look()

    def _has_come(self, place: int) -> bool:
        suite = self._order[place][0]
        return all(step.target in self._answers.get(place, ()) for step in self._asking if step.suite == suite)

    def _is_new(self, case: Case) -> bool:
        """A case that two suites ask, or a request that comes twice, counts once."""
        names = {case.id, request_digest(case)}
        is_new = not names & self._counted
        self._counted |= names
        return is_new

    def _look(self) -> None:
        while (
            not self.stopped
            and (end := self._looked + BLOCK) < len(self._order)
            and all(map(self._has_come, range(self._looked, end)))
        ):
            block = [(self._order[place][1], self._answers.pop(place, {})) for place in range(self._looked, end)]
            self._looked = end
            self._bet([answers for case, answers in block if self._is_new(case)])
        self._admit()

    def _bet(self, cases: list[dict[str, list[Row]]]) -> None:
        asked = [
            (number, row)
            for number, answers in enumerate(cases)
            for row in answers.get(self._baseline, ())
            if "unchecked" not in row
        ]
        for name, wager in self._wagers.items() if asked else ():
            theirs = [row for _, row in asked]
            ours = [
                next((one for one in cases[number].get(name, ()) if one["id"] == row["id"]), None)
                for number, row in asked
            ]
            wager.add(_side(theirs), _side(ours), np.array([number for number, _ in asked]))
            if wager.is_certain:
                self._certain.setdefault(
                    name, EarlyStop(cases=wager.cases, of=len(self._order), loss=wager.loss / wager.cases)
                )
