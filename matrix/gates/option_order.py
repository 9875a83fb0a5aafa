"""The gate on how far answers follow the order of the options."""

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.gates.baseline import NOTHING_SHARED
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.scoring.exact import sign_flip_p
from dgem_matrix.scoring.run import RunScores


def _beyond_noise(scores: RunScores, suite: str, target: str, block: str) -> bool:
    """Rule v2 does not ask."""
    if scores.matrix.rule == "v2":
        return True
    ours, theirs = (scores.net_flips[suite, name or ""] for name in (target, scores.header.baseline))
    both = ours.filter(block=block).join(theirs, ["block", "id"])
    alpha = scores.matrix.thresholds.false_alarm_budget * SHARES["order"] / len(scores.order[suite, target])
    return sign_flip_p((both["net"] - both["net_right"]).to_numpy().astype(float)) < alpha


def check_order(scores: RunScores, suite: str, target: str) -> Finding:
    ours, theirs = scores.order[suite, target], scores.order.get((suite, scores.header.baseline or ""))
    if all(effect.random_flip is None for effect in (*ours.values(), *(theirs or {}).values())):
        return Finding(Verdict.INFO, "not gated: no case was answered both in its own order and shuffled")
    if not theirs:
        return Finding(Verdict.INFO, ", ".join(f"{block} net {one.net_random:+.3f}" for block, one in ours.items()))
    if any(block not in ours or None in (ours[block].random_flip, one.random_flip) for block, one in theirs.items()):
        return NOTHING_SHARED
    limit = scores.matrix.thresholds.order_net_flip_delta_review
    shifts = {block: round(ours[block].net_random - effect.net_random, 12) for block, effect in theirs.items()}
    grown = ", ".join(
        f"{block} {shift:+.3f}"
        for block, shift in shifts.items()
        if shift > limit and _beyond_noise(scores, suite, target, block)
    )
    advice = "See Option order for the sets whose answers now follow the order of the options."
    return Finding(
        Verdict.REVIEW if grown else Verdict.PASS, f"net flip vs baseline: {grown or 'within tolerance'}", advice
    )
