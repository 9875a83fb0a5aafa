"""Which suites the user's own grader checks."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from dgem_matrix.cases.model import Case
from dgem_matrix.checks.grader import GRADER, Grader
from dgem_matrix.errors import InputError
from dgem_matrix.suites.golden import Golden

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan


def with_grader(cases: list[Case], grader: Grader) -> list[Case]:
    return [replace(case, checks=(*(one for one in case.checks if one.key != GRADER), grader.check)) for case in cases]


def add_graders(plan: Plan, from_recording: bool) -> None:
    """A run directory may be someone else's, so the code that it names runs only if the caller names it too."""
    settings = plan.settings
    selected = {name: plan.matrix.suites[name] for name in plan.cases}
    suites = {name: suite for name, suite in selected.items() if isinstance(suite, Golden)}
    if settings.grader and not suites:
        raise InputError("--grader is for chat cases: give --cases, or a matrix with a golden suite")
    for name, suite in suites.items():
        function = settings.grader or (None if from_recording else suite.grader)
        if function:
            plan.graders[name] = Grader(function, plan.redactor, settings.timeout)
            plan.cases[name] = with_grader(plan.cases[name], plan.graders[name])
            suites[name] = suite.model_copy(update={"grader": function})
        elif suite.grader and (plan.targets or settings.cases):  # otherwise the stored grades will do
            raise InputError(f"the recording was graded by a function; add --grader {shlex.quote(suite.grader)}")
    plan.matrix = plan.matrix.model_copy(update={"suites": plan.matrix.suites | suites})


def require_checks(cases: list[Case], file: object) -> None:
    """A pass matrix has no cell for a reply that is only compared."""
    if bare := next((case for case in cases if not case.checks), None):
        raise InputError(
            f"{file}: the case {bare.id!r} has no checks; add one, or --grader, or use `compare`, which needs none"
        )
