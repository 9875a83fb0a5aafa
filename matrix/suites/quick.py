"""--quick: only the cases whose first answers differ between targets are asked again."""

from collections.abc import Iterable

from dgem_matrix.cases.model import Case
from dgem_matrix.errors import StepFailed
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.plan import Plan


def _answers(rows: Iterable[Json]) -> set[tuple[str, str, str | None]]:
    return {(row["case"], row["id"], row.get("actual")) for row in rows}


def cases_to_repeat(plan: Plan, directory: RunDirectory, step: Step) -> list[Case]:
    """A candidate repeats where it differs from the baseline or the reference; a baseline, where any candidate does."""

    def first_answers(target: str) -> set[tuple[str, str, str | None]]:
        if (entry := directory.entry(Step(step.suite, target))) is None:
            raise StepFailed(f"the first run on {target} has no receipt, so what to repeat is unknown")
        return _answers(directory.receipt(entry)["cases"])

    own, baseline = first_answers(step.target), plan.settings.baseline
    if plan.reference:
        others = [_answers(plan.reference.suites[step.suite].runs[0])]
    elif baseline and baseline != step.target:
        others = [first_answers(baseline)]
    else:
        candidates = (name for name, target in plan.targets.items() if not target.is_competitor)
        others = [first_answers(name) for name in candidates if directory.entry(Step(step.suite, name))]
    differing = {case for answers in others for case, _, _ in own ^ answers}
    return [case for case in plan.cases[step.suite] if case.id in differing]
