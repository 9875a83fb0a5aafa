"""Nothing passes on missing evidence."""

from dgem_matrix import limits
from dgem_matrix.gates.model import (
    AgainstBaseline,
    AgainstReference,
    Change,
    Gate,
    MissingSteps,
    MostlyUnjudged,
    NoAnswers,
    NotApplicable,
    Outcome,
    Reason,
    SubsetFloor,
    Verdict,
    VersionChanged,
)
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.served import model_change
from dgem_matrix.scoring.tally import Misses
from dgem_matrix.store.manifest import Step, TargetEntry


def planned_suites(scores: RunScores) -> list[str]:
    header = scores.manifest.matrix
    recorded = (record.suite for record in (*(header.plan or ()), *scores.manifest.receipts))
    return list(dict.fromkeys((*header.suites, *recorded)))


def _implied_steps(scores: RunScores, name: str, target: str) -> list[Step]:
    """dgem's harness records no plan, and no step that crashed. Its matrix files were edited in place, so their run
    counts stand in only for an interrupted run; otherwise a target owes what any target was asked."""
    header = scores.manifest.matrix
    recorded = [entry for entry in scores.manifest.receipts if entry.suite == name]
    runs, perms = max((entry.run for entry in recorded), default=1), [entry.perm for entry in recorded]
    if not header.finished and (suite := scores.matrix.suites.get(name)):
        runs, perms = max(runs, suite.runs_in(header.tier)), [*perms, *(suite.permutes or ())]
    orders = dict.fromkeys(perms or [None])
    return [Step(name, target, run, perm) for run in range(1, min(runs, limits.RUNS) + 1) for perm in orders]


def check_steps(scores: RunScores, suite: str, target: TargetEntry) -> Outcome | None:
    """Why the suite cannot be judged on this target; None if every planned step has a receipt with answers."""
    if suite in target.not_applicable:
        return Outcome(Verdict.INFO, NotApplicable(target.not_applicable[suite]))
    manifest, key = scores.manifest, (suite, target.name)
    done = [entry.step for entry in manifest.receipts if (entry.suite, entry.config) == key]
    errors = {failure.step: failure.error for failure in manifest.failures if (failure.suite, failure.config) == key}
    planned = [record.step for record in manifest.matrix.plan or () if (record.suite, record.config) == key]
    if manifest.matrix.plan is None:
        planned = _implied_steps(scores, suite, target.name)
    due = [*planned, *errors] or done or [Step(*key)]
    if missing := {step: errors.get(step) for step in due if step not in done}:
        return Outcome(Verdict.FAIL, MissingSteps(missing))
    if empty := [step for step in done if step in scores.empty]:
        misses = scores.tallies[key].misses if key in scores.tallies else Misses()
        return Outcome(Verdict.FAIL, NoAnswers(empty, len(empty) < len(done), misses))
    return None


def check_version(scores: RunScores, target: TargetEntry) -> Outcome | None:
    """Answers from two versions of a server say nothing sure about either."""
    if target.health_at_end and target.health_at_end != target.health:
        return Outcome(Verdict.FAIL, VersionChanged(target.health, target.health_at_end))
    if change := model_change(scores.served.get(target.name, [])):
        return Outcome(Verdict.FAIL, VersionChanged({"model": change[0]}, {"model": change[1]}))
    return None


def check_judged(scores: RunScores, suite_gates: list[Gate]) -> Outcome | None:
    """Whether one candidate's suite gates, taken together, judged anything."""
    if all(isinstance(gate.finding, NotApplicable) for gate in suite_gates):
        return Outcome(Verdict.REVIEW, Reason.NOTHING_APPLICABLE)
    tier = {*planned_suites(scores), *scores.manifest.matrix.left_out}
    wanted = any(suite.accuracy and name in tier for name, suite in scores.matrix.suites.items())
    judged = {
        gate.gate
        for gate in suite_gates
        if isinstance(gate.finding, AgainstBaseline | Change | AgainstReference | SubsetFloor)
        and gate.verdict != Verdict.INFO
    }
    if wanted and not judged:
        return Outcome(Verdict.REVIEW, Reason.NO_ACCURACY_JUDGED)
    sizes = {
        gate.gate: round(scores.tallies[key].attempted)
        for gate in suite_gates
        if (key := (gate.gate, gate.target)) in scores.suites
    }
    unjudged = sum(size for suite, size in sizes.items() if suite not in judged)
    if scores.matrix.rule == "v3" and unjudged > sum(sizes.values()) / 2:
        return Outcome(Verdict.REVIEW, MostlyUnjudged(unjudged, sum(sizes.values())))
    return None
