"""Which cases a step asks."""

from typing import TYPE_CHECKING

from dgem_matrix.cases.model import Case
from dgem_matrix.errors import StepFailed
from dgem_matrix.response import shown_reply
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Step
from dgem_matrix.store.rows import Row

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan


class Sampler:
    """Every case, in every repeat."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def takes(self, step: Step) -> bool:
        return True

    def waits_for(self, step: Step) -> list[Step]:
        """The steps whose answers decide which cases it asks. With none, it asks them all."""
        return []

    def cases(self, step: Step, directory: RunDirectory) -> list[Case]:
        return self.plan.cases[step.suite]


def _said(row: Row) -> str | None:
    return shown_reply(row.get("output"), row.get("tool_calls", ())) if "unchecked" in row else row.get("actual")


class Quick(Sampler):
    """Only the cases whose first answers differ between targets are asked again."""

    def _others(self, step: Step) -> list[str]:
        """A candidate repeats where it differs from the baseline; a baseline, where any candidate does."""
        plan = self.plan
        recorded = [name for name, recording in plan.recordings.items() if recording.rows(step.suite)]
        live = [
            name
            for name, one in plan.targets.items()
            if not one.is_competitor and step.suite not in plan.not_applicable(one)
        ]
        if plan.baseline not in (*recorded, *live) or step.target not in live:
            return []
        return [name for name in (*recorded, *live) if (name == plan.baseline) != (step.target == plan.baseline)]

    def takes(self, step: Step) -> bool:
        suite = self.plan.matrix.with_answers.get(step.suite)
        return step.run == 1 or bool(
            suite and suite.asks_by_case(self.plan.clients.get(step.suite)) and self._others(step)
        )

    def waits_for(self, step: Step) -> list[Step]:
        asked = (name for name in (step.target, *self._others(step)) if name in self.plan.targets)
        return [Step(step.suite, name) for name in asked] if step.run > 1 else []

    def cases(self, step: Step, directory: RunDirectory) -> list[Case]:
        def first_answers(target: str) -> set[tuple[str, str, str | None]] | None:
            if target in self.plan.recordings:
                rows = self.plan.recordings[target].rows(step.suite)[0]
            elif entry := directory.entry(Step(step.suite, target)):
                rows = directory.receipt(entry)["cases"]
            else:
                return None
            return {(row["case"], row["id"], _said(row)) for row in rows}

        if step.run == 1:
            return super().cases(step, directory)
        own, others = (
            first_answers(step.target),
            [one for one in map(first_answers, self._others(step)) if one is not None],
        )
        if own is None or (not others and step.target != self.plan.baseline):
            raise StepFailed("a first run has no receipt, so what to repeat is unknown")
        differing = {case for answers in others for case, _, _ in own ^ answers}
        return [case for case in super().cases(step, directory) if case.id in differing]
