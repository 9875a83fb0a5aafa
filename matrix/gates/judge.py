"""Which checks a run gets, in which order, and the overall verdicts."""

from collections.abc import Iterable
from dataclasses import replace

from dgem_matrix.gates import evidence, rule_v2, rule_v3, serving, tracks
from dgem_matrix.gates.baseline import check_baseline, with_missing_comparisons
from dgem_matrix.gates.coverage import check_coverage
from dgem_matrix.gates.model import Change, ContractFaults, Gate, Judgement, Outcome, Partial, Reason, Verdict, worst
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.manifest import TargetEntry


def judge(scores: RunScores) -> Judgement:
    header = scores.manifest.matrix
    candidates = [target for target in header.targets if target.role != "competitor" and target.name != header.baseline]
    suites = evidence.planned_suites(scores)
    baseline_gates = own_faults(scores, header.baseline) if header.baseline else []
    gates: list[Gate] = []
    for target in header.targets:
        if target in candidates:
            gates += _candidate_gates(scores, suites, target, baseline_gates)
        else:
            gates += _own_gates(scores, suites, target)
        gates += _apart(suites, tracks.notes(scores, target.name))
        gates += _apart(suites, _gates(target.name, {"version": evidence.check_version(scores, target)}))
    gates += [
        replace(gate, verdict=Verdict.INFO)
        for gate in baseline_gates
        if isinstance(gate.finding, ContractFaults) and gate.verdict != Verdict.PASS
    ]
    place = _places(scores, suites)
    gates.sort(key=lambda gate: place.get(gate.gate, place["coverage"] + 0.5))
    overall = {one.name: worst(gate.verdict for gate in gates if gate.target == one.name) for one in candidates}
    if scores.matrix.rule == "v2" or header.quick or header.reference_sha256:
        return Judgement(gates, overall)
    return Judgement(
        gates, overall, judge(replace(scores, matrix=scores.matrix.model_copy(update={"rule": "v2"}))).overall
    )


def _gates(target: str, outcomes: dict[str, Outcome | None]) -> list[Gate]:
    return [Gate(name, target, *outcome) for name, outcome in outcomes.items() if outcome]


def _apart(suites: list[str], gates: Iterable[Gate]) -> list[Gate]:
    """Trends and alerts find a gate by its name, so none may share a suite's. No suite's name has a colon."""
    return [replace(gate, gate=f"run:{gate.gate}") if gate.gate in suites else gate for gate in gates]


def _candidate_gates(scores: RunScores, suites: list[str], target: TargetEntry, of_baseline: list[Gate]) -> list[Gate]:
    header = scores.manifest.matrix
    unjudged = {suite: evidence.check_steps(scores, suite, target) for suite in suites}
    whole = [suite for suite in suites if unjudged[suite] is None] if scores.matrix.rule == "v3" else []
    tier, paired = rule_v3.check_accuracy(scores, whole, target.name)
    outcomes: dict[str, Outcome | None] = {
        suite: unjudged[suite]
        or paired.get(suite)
        or _check_serving(scores, suite, target.name, header.baseline)
        or _check_answers(scores, suite, target.name)
        for suite in suites
    }
    gates = _gates(target.name, outcomes)
    assessed = {gate.gate: gate.finding.assessment for gate in gates if isinstance(gate.finding, Change)}
    baseline = header.baseline
    whole_run = {
        rule_v3.TIER_GATE: tier,
        "coverage": check_coverage(scores, target.name, assessed),
        "baseline": check_baseline(scores, baseline, of_baseline, target.name, assessed) if baseline else None,
        "evidence": evidence.check_judged(scores, gates),
        "partial": Outcome(Verdict.INFO, Partial(header.left_out)) if header.left_out else None,
    }
    return with_missing_comparisons(scores, gates + _apart(suites, _gates(target.name, whole_run)))


def own_faults(scores: RunScores, name: str) -> list[Gate]:
    """The checks that a baseline, or the source of a reference, can be put to on its own."""
    suites = evidence.planned_suites(scores)
    target = next((one for one in scores.manifest.matrix.targets if one.name == name), TargetEntry(name=name))
    outcomes = {
        suite: evidence.check_steps(scores, suite, target) or _check_serving(scores, suite, target.name, None)
        for suite in suites
    }
    return _gates(target.name, outcomes) + _gates(target.name, {"version": evidence.check_version(scores, target)})


def _own_gates(scores: RunScores, suites: list[str], target: TargetEntry) -> list[Gate]:
    """What is shown for a baseline or a competitor too, though it has no verdict."""
    outcomes: dict[str, Outcome | None] = {}
    for suite in suites:
        if (key := (suite, target.name)) in scores.health:
            outcomes[suite] = serving.check_health(scores.health[key])
        else:
            outcomes[suite] = (
                tracks.check_track(scores, *key) if key in scores.headlines else tracks.check_adapter(scores, *key)
            )
    return _gates(target.name, outcomes)


def _check_serving(scores: RunScores, suite: str, target: str, baseline: str | None) -> Outcome | None:
    ours, theirs = (suite, target), (suite, baseline or "")
    if ours in scores.health:
        return serving.check_health(scores.health[ours])
    if ours in scores.contract:
        return serving.check_contract(scores.contract[ours], scores.contract.get(theirs))
    if ours in scores.latency:
        return serving.check_latency(scores.latency[ours], scores.latency.get(theirs), scores.matrix)
    return tracks.check_adapter(scores, suite, target)


def _check_answers(scores: RunScores, name: str, target: str) -> Outcome:
    if (suite := scores.matrix.suites.get(name)) is None:
        return Outcome(Verdict.REVIEW, Reason.NOT_IN_MATRIX)
    if suite.accuracy:
        return rule_v2.check_accuracy(scores, name, target)
    return tracks.check_track(scores, name, target) or Outcome(Verdict.INFO, Reason.NOT_SCORED)


def _places(scores: RunScores, planned: list[str]) -> dict[str, int]:
    """The position of each gate's name in the list of gates."""
    suites = scores.matrix.suites
    first = [name for kind in ("health", "contract") for name, suite in suites.items() if suite.kind == kind]
    accuracy = [name for name, suite in suites.items() if suite.accuracy]
    latency = [name for name, suite in suites.items() if suite.kind == "latency"]
    others = [name for name in planned if name not in latency]
    names = (
        *first,
        rule_v3.TIER_GATE,
        *accuracy,
        "coverage",
        *others,
        *latency,
        "version",
        "baseline",
        "evidence",
        "partial",
    )
    return {name: position for position, name in enumerate(dict.fromkeys(names))}
