"""run --plan"""

from dgem_matrix.client.target import Target
from dgem_matrix.suites.cost import requests
from dgem_matrix.suites.plan import Plan


def _print_target(plan: Plan, target: Target) -> None:
    role = (
        "competitor" if target.is_competitor else "baseline" if target.name == plan.settings.baseline else "candidate"
    )
    print(f"\n{target.name} ({target.kind}, {role})")
    total, skipped = 0, plan.not_applicable(target)
    for suite, cases in plan.cases.items():
        steps = [step for step in plan.steps if (step.suite, step.target) == (suite, target.name)]
        certain = [step for step in steps if step.run == 1 or not plan.settings.quick]
        total += (count := len(certain) * requests(plan, steps[0]) if steps else 0)
        size = f"{len(cases)} cases x {len(certain)}, " if plan.matrix.suites[suite].has_cases else ""
        print(f"  {suite}: {skipped.get(suite) or f'{size}{count:,} requests'}")
    print(f"  in all: {total:,} requests{', and repeats of the cases whose answers differ' * plan.settings.quick}")


def _print_forecast(plan: Plan) -> None:
    if not plan.reference or not plan.reference.suites:
        return
    from dgem_matrix.gates.forecast import forecast
    from dgem_matrix.reports.changes import points

    runs = {name: 1 if plan.settings.quick else plan.runs(name) for name in plan.reference.suites}
    drop, unmeasured = forecast(plan.reference, runs, plan.matrix.thresholds)
    print(
        f"\nThis run would block a drop of {points(drop)} points, four times in five."
        if drop
        else "\nToo few cases to prove any drop."
    )
    if unmeasured:
        print(f"That is a best case: the reference has one run of {', '.join(unmeasured)}, which shows no noise.")


def print_plan(plan: Plan) -> None:
    print(f"matrix {plan.matrix.version}, tier {plan.tier}")
    for target in plan.targets.values():
        _print_target(plan, target)
    _print_forecast(plan)
