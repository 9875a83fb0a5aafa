"""Gates on option order, the adapter and the kit, and the findings that are only reported."""

from collections.abc import Iterator

from dgem_matrix.gates.budget import SHARES
from dgem_matrix.gates.model import ConfidenceCap, Gate, Headline, OrderShift, Outcome, Reason, Verdict
from dgem_matrix.scoring.exact import sign_flip_p
from dgem_matrix.scoring.habits import HABITS
from dgem_matrix.scoring.receipts import Kit
from dgem_matrix.scoring.run import RunScores


def _beyond_noise(scores: RunScores, suite: str, target: str, block: str) -> bool:
    """Rule v2 does not ask."""
    if scores.matrix.rule == "v2":
        return True
    ours, theirs = (scores.net_flips[suite, name or ""] for name in (target, scores.manifest.matrix.baseline))
    both = ours.filter(block=block).join(theirs, ["block", "id"])
    alpha = scores.matrix.thresholds.false_alarm_budget * SHARES["order"] / len(scores.order[suite, target])
    return sign_flip_p((both["net"] - both["net_right"]).to_numpy().astype(float)) < alpha


def _check_order(scores: RunScores, suite: str, target: str) -> Outcome:
    ours = scores.order[suite, target]
    theirs = scores.order.get((suite, scores.manifest.matrix.baseline or ""))
    if all(effect.random_flip is None for effect in (*ours.values(), *(theirs or {}).values())):
        return Outcome(Verdict.INFO, Reason.NO_SHUFFLE)
    if not theirs:
        return Outcome(Verdict.INFO, OrderShift({block: effect.net_random for block, effect in ours.items()}, False))
    if any(block not in ours or None in (ours[block].random_flip, one.random_flip) for block, one in theirs.items()):
        return Outcome(Verdict.REVIEW, Reason.NOTHING_SHARED)
    limit = scores.matrix.thresholds.order_net_flip_delta_review
    shifts = {block: round(ours[block].net_random - effect.net_random, 12) for block, effect in theirs.items()}
    grown = {
        block: shift for block, shift in shifts.items() if shift > limit and _beyond_noise(scores, suite, target, block)
    }
    return Outcome(Verdict.REVIEW if grown else Verdict.PASS, OrderShift(grown, True))


def _kit_verdict(kit: Kit) -> Verdict:
    if kit.skipped:
        return Verdict.INFO
    seen = {status for status, count in kit.counts.items() if count}
    if "error" in seen or "ok" not in seen:
        return Verdict.FAIL
    return Verdict.REVIEW if seen - {"ok", "unsupported"} else Verdict.PASS


def check_adapter(scores: RunScores, suite: str, target: str) -> Outcome | None:
    """The probes and the kit, which need no baseline."""
    if probes := scores.probes.get((suite, target)):
        return Outcome(Verdict.FAIL if probes.failed else Verdict.PASS, probes)
    if kit := scores.kits.get((suite, target)):
        return Outcome(_kit_verdict(kit), kit)
    return None


def check_track(scores: RunScores, suite: str, target: str) -> Outcome | None:
    if (suite, target) in scores.headlines:
        return Outcome(Verdict.INFO, Headline(scores.headlines[suite, target]))
    return _check_order(scores, suite, target) if (suite, target) in scores.order else None


def notes(scores: RunScores, target: str) -> Iterator[Gate]:
    """INFO gates beside a suite's own."""
    for name, suite in scores.matrix.suites.items():
        if (answers := scores.suites.get((name, target))) and answers.metrics.accuracy is not None:
            for habit in suite.reports:
                yield Gate(f"{name}_{habit}", target, Verdict.INFO, HABITS[habit](answers.rows))
        if probes := scores.probes.get((name, target)):
            prefix = suite.gate_prefix or name
            for probe in probes.cases:
                if probe.info_only:
                    yield Gate(f"{prefix}_probe_{probe.name}", target, Verdict.INFO, probe)
            if tops := [probe.top_p for probe in probes.cases if probe.top_p is not None]:
                yield Gate(f"{prefix}_confidence_cap", target, Verdict.INFO, ConfidenceCap(min(tops), max(tops)))
