"""--plan"""

import json
from collections.abc import Sequence

from dgem_matrix.cases.model import Case
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import AnswerSuite
from dgem_matrix.engine.plan import Plan
from dgem_matrix.events import printable
from dgem_matrix.jsonio import as_text
from dgem_matrix.store.ledger import SWEEP_SUITE
from dgem_matrix.store.recording import Recording
from dgem_matrix.text import CHARS_A_TOKEN, counted, text_in


def _prompt_tokens(suite: AnswerSuite, target: Target, cases: Sequence[Case]) -> int:
    """From up to 500 cases, evenly spaced."""
    sample = cases[:: len(cases) // 500 + 1]
    bodies = [request.body for case in sample for request in suite.requests(target, case)]
    texts = (
        text for body in bodies for text in (*map(text_in, body.get("messages", ())), as_text(body.get("tools", "")))
    )
    return round(sum(map(len, texts)) / CHARS_A_TOKEN * len(cases) / len(sample))


def _print_sweep(plan: Plan) -> None:
    calls, trials = len(plan.cases[SWEEP_SUITE]), plan.steps[-1].run
    for target in plan.targets.values():
        options = target.options
        facts = [target.protocol.identity(target).get("adapter") or options.protocol, options.model]
        facts += [json.dumps(target.parameters)] if target.parameters else []
        facts += [f"{calls * trials / options.rpm:.1f} min or more at {options.rpm:g} a minute"] if options.rpm else []
        tokens = trials * _prompt_tokens(plan.matrix.with_answers[SWEEP_SUITE], target, plan.cases[SWEEP_SUITE])
        facts += [f"about {tokens:,} prompt tokens"]
        print(printable(plan.redactor.text(f"  {target.name}: {', '.join(filter(None, facts))}")))
    factors = counted(len(plan.targets), "model"), counted(calls, "case"), counted(trials, "trial")
    print(f"{' x '.join(factors)} = {counted(calls * len(plan.steps), 'call')}")


def _print_target(plan: Plan, target: Target) -> None:
    role = "competitor" if target.is_competitor else "baseline" if target.name == plan.baseline else "candidate"
    print(f"\n{target.name} ({target.kind}, {role if plan.mode == 'gate' else 'to be recorded'})")
    total, tokens, skipped = 0, 0, plan.not_applicable(target)
    needs = plan.own_requests(step for step in plan.steps if step.target == target.name)
    if needs and target.protocol.has_handshake:
        total += 1 + ("timing" in needs)
        print(f"  handshake: {counted(total, 'request')}")
    for name, cases in plan.cases.items():
        steps = [step for step in plan.steps if (step.suite, step.target) == (name, target.name)]
        certain = sum(not plan.sampler.waits_for(step) for step in steps)
        count = certain and certain * plan.matrix.suites[name].count(plan, target, cases)
        size = f"{len(cases)} cases x {certain}, " if name in plan.matrix.with_answers else ""
        print(f"  {name}: {skipped.get(name) or f'{size}{count:,} requests'}")
        total += count
        if "chat" in target.protocol.offers and (suite := plan.matrix.with_answers.get(name)):
            tokens += certain and certain * _prompt_tokens(suite, target, cases)
    repeats = ", and repeats of the cases whose answers differ" if plan.settings.quick else ""
    print(f"  in all: {total:,} requests{repeats}")
    if tokens:
        print(f"  about {tokens:,} prompt tokens, at {CHARS_A_TOKEN} characters a token")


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
