"""Rule v3's findings in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.gates.assessment import Assessment, Sign
from dgem_matrix.gates.loss import Loss
from dgem_matrix.scoring.metrics import Subset
from dgem_matrix.scoring.tally import Misses

_SUBSETS_NAMED = 3


FIND_THE_CAUSE = "Find out why items went unanswered: the causes are under Refusals."
HOLD_BACK = "Hold the change back. Read the worst cases below, and look for what they have in common."
READ_THE_CASES = "Read the worst cases below, and decide whether they matter to you."


@dataclass(frozen=True)
class Change:
    """Rule v3's figures, for a suite or for the tier."""

    partner: str
    assessment: Assessment
    misses: Misses
    partner_misses: Misses
    accuracy: tuple[float, float] | None = None  # the candidate's and the partner's; None for the tier
    collapsed: dict[str, Subset] = field(default_factory=dict)  # subsets that fell through the floor


def on_answers(verdict: Verdict, detail: str, figures: object = None) -> Finding:
    return Finding(verdict, detail, HOLD_BACK if verdict == Verdict.FAIL else READ_THE_CASES, figures, judged=True)


def points(share: float, signed: bool = False) -> str:
    return format(round(100 * share, 1) + 0.0, "+.1f" if signed else ".1f")


def interval(loss: Loss) -> tuple[float, float]:
    """Of the change, which is the loss with its sign turned."""
    return max(-loss.size - loss.margin, -1), min(-loss.size + loss.margin, 1)


def level(loss: Loss) -> float:
    return 1 - 2 * loss.alpha


def change_text(loss: Loss) -> str:
    low, high = (points(end, True) for end in interval(loss))
    decimals = max(-math.floor(math.log10(200 * loss.alpha)), 0)
    return f"{points(-loss.size, True)} points ({level(loss):.{decimals}%} interval {low} to {high})"


def _sign(sign: Sign, size: float, partner: str) -> str:
    return {
        "broken": f"{size:.0f} case(s) broke outright",
        "drift": f"its answers differ from {partner}'s on {points(size)} points more than noise explains",
        "instability": f"it agrees with itself {points(size)} points less",
        "confidence": f"its confidence {'rose' if size > 0 else 'fell'} by {points(abs(size))} points",
    }[sign]


def _where(assessment: Assessment) -> str:
    worst = sorted(assessment.subsets.items(), key=lambda item: -item[1].size)
    named = ", ".join(f"{name} ({points(-loss.size, True)})" for name, loss in worst[:_SUBSETS_NAMED])
    more = f" and {len(worst) - _SUBSETS_NAMED} more" if len(worst) > _SUBSETS_NAMED else ""
    return named and f"the loss is largest in {named}{more}"


def _gaps(change: Change) -> Iterator[str]:
    """What the comparison lacks."""
    found, partner = change.assessment, change.partner
    if found.answers_less:
        more = f"{points(found.missed.size)}% more of the cases unanswered than {partner}"
        yield f"it left {more}: {change.misses}"
    elif found.uncompared:
        sides = {"its own": change.misses, f"{partner}'s": change.partner_misses}
        causes = "; ".join(f"{side}: {misses}" for side, misses in sides.items() if misses.counts)
        yield f"{points(found.uncompared)}% of the cases could not be compared ({causes})"
    if found.loss.unresolved:
        yield f"there are too few cases to rule out a loss of {points(found.loss.could_be)} points"
    if found.blind:
        yield f"{partner} got so few cases right that losing them all would not show"


def sentence(change: Change) -> str:
    found, partner = change.assessment, change.partner
    loss = found.loss
    measured = f"{change_text(loss)} on {loss.cases:,} case(s)"
    collapsed = ", ".join(f"{name} {one.correct}/{one.attempted}" for name, one in change.collapsed.items())
    also = [*_gaps(change), collapsed and f"it fell through the floor in {collapsed}", _where(found)]
    also = [*filter(None, also), *(_sign(sign, size, partner) for sign, size in found.signs.items())]
    if loss.worse:
        strength = "" if found.blocks else ", but not by enough to block"
        return "; ".join([f"Worse than {partner} beyond chance{strength}: {measured}, p={loss.p:.2g}", *also]) + "."
    if found.answers_less:
        return "; ".join([f"I{also[0][1:]}", f"where both answered, the change is {measured}", *also[1:]]) + "."
    if also:
        return f"Against {partner} the change is {measured}, but {' and '.join(also)}."
    opening = f"Better than {partner}" if interval(loss)[0] > 0 else f"No loss against {partner} beyond chance"
    if found.detectable is None:
        return f"{opening}: {measured}; too few cases to prove any drop alone."
    return f"{opening}: {measured}; a drop of {points(found.detectable)} points would have been caught."


def finding_of(verdict: Verdict, change: Change) -> Finding:
    found, finding = change.assessment, on_answers(verdict, sentence(change), change)
    if found.loss.worse:
        return finding
    if found.answers_less or found.uncompared:
        return replace(finding, advice=FIND_THE_CAUSE)
    if found.loss.unresolved or found.blind:
        return replace(finding, advice="Read the cases below. More cases, or more repeats, would settle it.")
    if set(found.signs) == {"confidence"}:
        return replace(finding, advice="See Calibration, and check any threshold that you set on confidence.")
    return finding
