"""How far each target has come, in units that take about equally long."""

from collections.abc import Mapping

from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.cost import latency_requests, requests
from dgem_matrix.suites.plan import Plan

_REPEATED_IF_QUICK = 0.1  # a guess at the share of cases whose first answers differ


class Progress:
    def __init__(self, plan: Plan, directory: RunDirectory, journals: Mapping[Step, Journal]) -> None:
        self._plan, self._manifest, self._journals = plan, directory.manifest, journals
        self._requests: dict[tuple[str, str], int] = {}

    def _size(self, step: Step) -> tuple[float, float]:
        """Its requests, and what each weighs."""
        plan, key = self._plan, (step.suite, step.target)
        if plan.kind(step) == "latency":  # in requests that are sent alone, with the targets taking turns
            target = plan.targets[step.target]
            alone, together = latency_requests(plan, target)
            return alone + together / plan.width(target), len(plan.targets) * plan.width(target)
        count = self._requests[key] = self._requests.get(key) or requests(plan, step)
        return count * (_REPEATED_IF_QUICK if plan.settings.quick and step.run > 1 else 1), 1

    def __call__(self) -> dict[str, float]:
        """By target, from 0 to 1."""
        ended = {record.step for record in (*self._manifest.receipts, *self._manifest.failures)}
        done, total = (dict.fromkeys(self._plan.targets, 1e-9) for _ in range(2))
        for step in self._plan.steps:
            count, weight = self._size(step)
            answered = len(journal.entries) if (journal := self._journals.get(step)) else 0
            done[step.target] += weight * (count if step in ended else min(answered, count))
            total[step.target] += weight * count
        return {target: done[target] / total[target] for target in total}
