"""Which gates a run gets, in which order, and the overall verdicts."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dgem_matrix.engine.loader import matrix_of
from dgem_matrix.findings import Finding, Gate, Judgement, Verdict, listed, worst
from dgem_matrix.gates import evidence
from dgem_matrix.gates.baseline import check_baseline
from dgem_matrix.gates.coverage import check_coverage, check_pairing
from dgem_matrix.gates.critical import check_critical
from dgem_matrix.gates.drift import DRIFT_GATE, check_drift
from dgem_matrix.gates.overall import reason
from dgem_matrix.gates.ranges import check_alone
from dgem_matrix.gates.replies import check_replies
from dgem_matrix.gates.rule_v3 import TIER_GATE
from dgem_matrix.gates.speed import check_speed
from dgem_matrix.gates.wording import Change, on_answers
from dgem_matrix.jsonio import present
from dgem_matrix.registry import accuracy_rule
from dgem_matrix.scoring.run import RunScores, score_run
from dgem_matrix.store.directory import RunDirectory


def _gates(target: str, findings: Mapping[str, Finding | None], apart_from: Collection[str] = ()) -> list[Gate]:
    """Trends and alerts find a gate by its name, so none may share a suite's. No suite's name has a colon."""
    return [Gate(f"run:{name}" if name in apart_from else name, target, one) for name, one in findings.items() if one]


def own_faults(scores: RunScores, target: str) -> list[Gate]:
    """The checks that a baseline, or a recording, can be put to on its own."""
    entry, findings = scores.header.target(target), {}
    for name in evidence.planned_suites(scores) if entry.role != "reference" else ():
        suite = scores.matrix.suites.get(name)
        findings[name] = evidence.check_steps(scores, name, entry) or (
            suite.gate(scores, name, target, None) if suite else None
        )
    return _gates(target, findings) + _gates(target, {"version": evidence.check_version(scores, entry)}, findings)


def _suite_finding(scores: RunScores, name: str, target: str) -> Finding:
    if (suite := scores.matrix.suites.get(name)) is None:
        return Finding(Verdict.REVIEW, "recorded, but the matrix has no such suite; give the run's own with --matrix")
    if name in scores.matrix.scored and (name, target) in scores.replies and (name, target) not in scores.suites:
        return Finding(Verdict.INFO, "its cases have no checks, so only their replies are compared")
    if name in scores.matrix.scored:
        return check_alone(scores, name, target)
    unscored = Finding(Verdict.INFO, "recorded; not marked `accuracy`, so not gated")
    return suite.gate(scores, name, target, scores.header.baseline) or unscored


def _candidate_gates(scores: RunScores, target: str, of_baseline: list[Gate]) -> list[Gate]:
    header, suites = scores.header, evidence.planned_suites(scores)
    missing = {name: evidence.check_steps(scores, name, header.target(target)) for name in suites}
    whole = [name for name in suites if missing[name] is None and name in scores.matrix.scored]
    tier, paired = accuracy_rule(scores.matrix.rule)(scores, whole, target)
    findings = {name: missing[name] or paired.get(name) or _suite_finding(scores, name, target) for name in suites}
    assessed = {name: one.figures.assessment for name, one in paired.items() if isinstance(one.figures, Change)}
    replies = check_replies(scores, target)
    whole_run = {
        TIER_GATE: tier,
        DRIFT_GATE: check_drift(header.drift.get(target)),
        "replies": replies,
        "critical": check_critical(scores, target),
        "speed": check_speed(scores, target),
        "coverage": check_coverage(scores, target, assessed),
        "pairing": check_pairing(scores, target),
        "baseline": check_baseline(scores, of_baseline, target, assessed),
        "evidence": evidence.check_judged(scores, target, findings | present(replies=replies)),
        "partial": Finding(Verdict.INFO, listed("partial run; left out", header.left_out)) if header.left_out else None,
    }
    return _gates(target, findings) + _gates(target, whole_run, suites)


def _other_gates(scores: RunScores, target: str) -> list[Gate]:
    """What is shown for a target that has no verdict."""
    suites, shown = scores.matrix.suites, []
    for gate in own_faults(scores, target):
        if scores.header.mode == "record" and gate.finding.is_missing:
            shown.append(gate)
        elif (gate.name, target) in scores.results and suites[gate.name].gated_on_all:
            shown += _gates(target, {gate.name: suites[gate.name].gate(scores, gate.name, target, None)})
        elif gate.finding.groups:  # beside a candidate, its own gates say what both have
            if scores.header.mode == "record" and gate.verdict in (Verdict.FAIL, Verdict.REVIEW):
                shown.append(replace(gate, finding=replace(gate.finding, verdict=Verdict.INFO)))
        elif gate.finding.spares_baseline and gate.verdict == Verdict.FAIL and target == scores.header.baseline:
            shown.append(replace(gate, finding=replace(gate.finding, verdict=Verdict.INFO)))
    return shown


def _places(scores: RunScores, planned: list[str]) -> dict[str, int]:
    """The position of each gate's name in the list of gates."""
    first, last = ([name for name, suite in scores.matrix.suites.items() if suite.place == place] for place in (0, 2))
    others = [name for name in planned if name not in last]
    names = (
        *first,
        TIER_GATE,
        DRIFT_GATE,
        "critical",
        "replies",
        *scores.matrix.scored,
        "coverage",
        *others,
        *last,
        "speed",
        "version",
        "baseline",
        "evidence",
        "partial",
    )
    return {name: position for position, name in enumerate(dict.fromkeys(names))}


def _stopped_early(scores: RunScores) -> Judgement:
    """What was not asked is no missing evidence: it could not have saved the candidate."""
    gates = []
    for target, stop in scores.header.stopped_early.items():
        detail = (
            f"Worse than {scores.header.baseline} for certain, so the run stopped early: about "
            f"{100 * stop.loss:.0f} points "
            f"fewer right answers on {stop.cases:,} of {stop.of:,} cases, taken at random. --resume asks the rest."
        )
        gates.append(Gate(TIER_GATE, target, on_answers(Verdict.FAIL, detail)))
    return Judgement(
        gates, {gate.target: gate.verdict for gate in gates}, {gate.target: gate.finding.detail for gate in gates}
    )


def judge(scores: RunScores) -> Judgement:
    header, suites = scores.header, evidence.planned_suites(scores)
    if header.stopped_early and not any(evidence.check_version(scores, entry) for entry in header.targets):
        return _stopped_early(scores)
    of_baseline, gates = own_faults(scores, header.baseline) if header.baseline else [], []
    for entry in (entry for entry in header.targets if entry.role != "reference"):
        target = entry.name
        gates += (
            _candidate_gates(scores, target, of_baseline)
            if target in header.candidates
            else _other_gates(scores, target)
        )
        notes = (note for name, suite in scores.matrix.suites.items() for note in suite.notes(scores, name, target))
        gates += _gates(target, {name: Finding(Verdict.INFO, detail) for name, detail in notes}, suites)
        gates += _gates(target, {"version": evidence.check_version(scores, entry)}, suites)
    place = _places(scores, suites)
    gates.sort(key=lambda gate: place.get(gate.name, place["coverage"] + 0.5))
    own = {target: [gate for gate in gates if gate.target == target] for target in header.candidates}
    overall = {target: worst(gate.verdict for gate in own[target]) for target in own}
    judgement = Judgement(gates, overall, {target: reason(own[target]) for target in own})
    if (
        scores.matrix.rule == "v2"
        or (scores.replies and not scores.suites)
        or header.quick
        or any(entry.source for entry in header.targets)
    ):
        return judgement
    by_v2 = judge(replace(scores, matrix=scores.matrix.model_copy(update={"rule": "v2"})))
    return replace(judgement, by_rule_v2=by_v2.overall)


def evaluate(directory: RunDirectory, matrix: str | None = None) -> tuple[RunScores, Judgement]:
    scores = score_run(directory, matrix_of(directory, matrix))
    return scores, judge(scores)
