"""Nothing passes on missing evidence."""

from collections import defaultdict
from collections.abc import Mapping

from dgem_matrix import limits
from dgem_matrix.findings import Finding, Verdict, joined
from dgem_matrix.jsonio import Json
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.served import model_change
from dgem_matrix.store.manifest import Step, TargetEntry


def planned_suites(scores: RunScores) -> list[str]:
    header = scores.header
    recorded = (record.suite for record in (*(header.plan or ()), *scores.manifest.receipts))
    return list(dict.fromkeys((*header.suites, *recorded)))


def _implied_steps(scores: RunScores, name: str, target: str) -> list[Step]:
    """dgem's harness records no plan, and no step that crashed. Its matrix files were edited in place, so their run
    counts stand in only for an interrupted run; otherwise a target owes what any target was asked."""
    header = scores.header
    recorded = [entry for entry in scores.manifest.receipts if entry.suite == name]
    runs, perms = max((entry.run for entry in recorded), default=1), [entry.perm for entry in recorded]
    if not header.finished and (suite := scores.matrix.suites.get(name)):
        due = suite.repeats(header.tier)
        runs, perms = max(runs, due[-1][0]), [*perms, *(perm for _, perm in due if perm)]
    orders = dict.fromkeys(perms or [None])
    return [Step(name, target, run, perm) for run in range(1, min(runs, limits.RUNS) + 1) for perm in orders]


def _named(steps: list[Step]) -> str:
    return ", ".join(f"run {step.run}" + (f" ({step.perm})" if step.perm else "") for step in steps)


def _only_ungraded(scores: RunScores, suite: str, target: str) -> bool:
    rows = [row for run in scores.replies.get((suite, target), {}).values() for row in run]
    return bool(rows) and all("grader_error" in row for row in rows)


def _causes(scores: RunScores, suite: str, target: str) -> str:
    """Cases without checks have no tally, so their first error stands in."""
    if (tally := scores.tallies.get((suite, target))) and tally.misses.counts:
        return f": {tally.misses}"
    runs = scores.replies.get((suite, target), {}).values()
    error = next((row["error"] for run in runs for row in run if row.get("error")), None)
    return f": {error}" if error and not scores.matrix.suites[suite].frozen else ""


def check_steps(scores: RunScores, suite: str, target: TargetEntry) -> Finding | None:
    """Why the suite cannot be judged on this target; None if every planned step has a receipt with answers."""
    if suite in target.not_applicable:
        return Finding(Verdict.INFO, f"not applicable: {target.not_applicable[suite]}")
    manifest, key = scores.manifest, (suite, target.name)
    done = [entry.step for entry in manifest.receipts if (entry.suite, entry.config) == key]
    errors = {failure.step: failure.error for failure in manifest.failures if (failure.suite, failure.config) == key}
    planned = [record.step for record in manifest.header.plan or () if (record.suite, record.config) == key]
    if manifest.header.plan is None:
        planned = _implied_steps(scores, suite, target.name)
    due = [*planned, *errors] or done or [Step(*key)]
    missing: dict[str, list[Step]] = defaultdict(list)
    for step in dict.fromkeys(step for step in due if step not in done):
        missing[errors.get(step) or "not run"].append(step)
    if missing:
        detail = joined(*(f"no result for {_named(steps)}: {cause}" for cause, steps in missing.items()))
        return Finding(
            Verdict.FAIL, detail, "Mend the cause, then run the same command with --resume.", is_missing=True
        )
    if empty := [step for step in done if step in scores.empty]:
        where = f" in {_named(empty)}" if len(empty) < len(done) else ""
        causes = _causes(scores, *key)
        detail = f"no case was answered{where}{causes}"
        if all(_only_ungraded(scores, suite, side) for side in (target.name, scores.header.baseline or target.name)):
            advice = "Mend what the grader needs, then run the same command with --resume."
            return Finding(Verdict.REVIEW, f"no reply got a grade{causes}", advice, is_missing=True, not_compared=True)
        return Finding(Verdict.FAIL, detail, "Mend the cause, then run again.", is_missing=True)
    return None


def _version(health: Json) -> str:
    return " ".join(f"{key}={value}" for key, value in health.items() if value is not None) or "unknown"


def check_version(scores: RunScores, target: TargetEntry) -> Finding | None:
    """Answers from two versions of a server say nothing sure about either."""
    if target.health_at_end and target.health_at_end != target.health:
        before, after = _version(target.health), _version(target.health_at_end)
    elif change := model_change(scores.served.get(target.name, [])):
        before, after = (f"model={name}" for name in change)
    else:
        return None
    detail = f"the server changed during the run: {before}, then {after}"
    return Finding(Verdict.FAIL, detail, "Wait until the rollout has ended, then run again.")


def check_judged(scores: RunScores, target: str, findings: Mapping[str, Finding]) -> Finding | None:
    """Whether one candidate's suites, taken together, were judged by anything."""
    header, advice = scores.header, "Run again with --baseline or --reference, to have something to compare with."
    if header.baseline:
        advice = f"Run the whole tier, with suites that {header.baseline} has answers for too."
    if findings.keys() <= header.target(target).not_applicable.keys():
        return Finding(Verdict.REVIEW, "no suite of this run applies to the target", not_compared=bool(header.baseline))
    judged = {name for name, finding in findings.items() if finding.judged}
    if not judged and scores.matrix.scored.keys() & {*findings, *header.left_out}:
        partner = header.baseline or "a baseline, a reference or a floor"
        detail = f"no accuracy suite was judged against {partner}"
        return Finding(Verdict.REVIEW, detail, advice, not_compared=bool(header.baseline and not header.left_out))
    sizes = {
        name: round(scores.tallies[name, target].attempted) for name in findings if (name, target) in scores.suites
    }
    unjudged, total = sum(size for name, size in sizes.items() if name not in judged), sum(sizes.values())
    if scores.matrix.rule == "v3" and unjudged > total / 2:
        detail = f"{unjudged:,} of {total:,} scored answers had no baseline, reference or floor to be judged by"
        return Finding(Verdict.REVIEW, detail, advice)
    return None
