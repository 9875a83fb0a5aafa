"""--plan"""

import json

from dgem_matrix.client.target import Target
from dgem_matrix.engine.plan import Plan
from dgem_matrix.events import printable
from dgem_matrix.store.ledger import SWEEP_SUITE
from dgem_matrix.store.recording import Recording
from dgem_matrix.text import counted


def _print_sweep(plan: Plan) -> None:
    calls, trials = len(plan.cases[SWEEP_SUITE]), plan.steps[-1].run
    for target in plan.targets.values():
        options = target.options
        facts = [target.protocol.identity(target).get("adapter") or options.protocol, options.model]
        facts += [json.dumps(target.parameters)] if target.parameters else []
        facts += [f"{calls * trials / options.rpm:.1f} min or more at {options.rpm:g} a minute"] if options.rpm else []
        print(printable(plan.redactor.text(f"  {target.name}: {', '.join(filter(None, facts))}")))
    factors = counted(len(plan.targets), "model"), counted(calls, "case"), counted(trials, "trial")
    print(f"{' x '.join(factors)} = {counted(calls * len(plan.steps), 'call')}")


def _print_target(plan: Plan, target: Target) -> None:
    role = "competitor" if target.is_competitor else "baseline" if target.name == plan.baseline else "candidate"
    print(f"\n{target.name} ({target.kind}, {role if plan.mode == 'gate' else 'to be recorded'})")
    total, skipped = 0, plan.not_applicable(target)
    for name, cases in plan.cases.items():
        steps = [step for step in plan.steps if (step.suite, step.target) == (name, target.name)]
        certain = sum(not plan.sampler.waits_for(step) for step in steps)
        count = certain and certain * plan.matrix.suites[name].count(plan, target, cases)
        size = f"{len(cases)} cases x {certain}, " if name in plan.matrix.with_answers else ""
        print(f"  {name}: {skipped.get(name) or f'{size}{count:,} requests'}")
        total += count
    repeats = ", and repeats of the cases whose answers differ" if plan.settings.quick else ""
    print(f"  in all: {total:,} requests{repeats}")


def _print_forecast(plan: Plan, recording: Recording) -> None:
    from dgem_matrix.gates.forecast import forecast  # these import polars
    from dgem_matrix.gates.wording import points

    runs = {
        step.suite: step.run
        for step in plan.steps
        if step.suite in plan.matrix.scored and not plan.sampler.waits_for(step)
    }
    drop, unmeasured = forecast(
        recording, {name: count for name, count in runs.items() if recording.rows(name)}, plan.matrix.thresholds
    )
    print(
        f"\nThis run would block a drop of {points(drop)} points, four times in five."
        if drop
        else "\nToo few cases to prove any drop."
    )
    if unmeasured:
        print(f"That is a best case: the reference has one run of {', '.join(unmeasured)}, which shows no noise.")


def print_plan(plan: Plan) -> None:
    if plan.mode == "sweep":
        _print_sweep(plan)
        return
    print(f"matrix {plan.matrix.version}, tier {plan.tier}")
    for target in plan.targets.values():
        _print_target(plan, target)
    if plan.targets and (recording := plan.recordings.get(plan.baseline or "")):
        _print_forecast(plan, recording)
