"""How far each target has come, in units that take about equally long."""

from collections.abc import Mapping
from typing import NamedTuple

from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.engine.plan import Plan
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Step

_REPEATED_IF_QUICK = 0.1  # a guess at the share of cases whose first answers differ


class Standing(NamedTuple):
    share: float  # from 0 to 1
    in_flight: int


class Progress:
    def __init__(
        self, plan: Plan, directory: RunDirectory, journals: Mapping[Step, Journal], endpoints: Mapping[str, Endpoint]
    ) -> None:
        self._endpoints = endpoints
        self._plan, self._manifest, self._journals = plan, directory.manifest, journals
        self._efforts: dict[tuple[str, str], tuple[float, float]] = {}

    def _size(self, step: Step) -> tuple[float, float]:
        plan, key = self._plan, (step.suite, step.target)
        if key not in self._efforts:
            self._efforts[key] = plan.suite(step).effort(plan, plan.targets[step.target], plan.cases[step.suite])
        count, weight = self._efforts[key]
        return count * (_REPEATED_IF_QUICK if plan.sampler.waits_for(step) else 1), weight

    def __call__(self) -> dict[str, Standing]:
        ended = {record.step for record in (*self._manifest.receipts, *self._manifest.failures)}
        done, total = (dict.fromkeys(self._plan.targets, 1e-9) for _ in range(2))
        for step in self._plan.steps:
            count, weight = self._size(step)
            answered = len(journal.entries) if (journal := self._journals.get(step)) else 0
            done[step.target] += weight * (count if step in ended else min(answered, count))
            total[step.target] += weight * count
        return {
            target: Standing(done[target] / total[target], self._endpoints[target].server.in_flight) for target in total
        }
