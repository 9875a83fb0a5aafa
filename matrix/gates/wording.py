"""Rule v3's findings in plain words."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.gates.assessment import Assessment, Sign
from dgem_matrix.gates.loss import Loss
from dgem_matrix.scoring.metrics import Subset
from dgem_matrix.scoring.tally import Misses
from dgem_matrix.text import counted

_SUBSETS_NAMED = 3
_CAUSES = {
    "context": "too long for it",
    "capacity": "refused",
    "na": "not sent",
    "truncated": "cut off",
    "error": "lost to errors",
}

FIND_THE_CAUSE = "Find out why cases went unanswered: the causes are under Refusals."
HOLD_BACK = "Hold the change back. Read the worst cases below, and look for what they have in common."
READ_THE_CASES = "Read the worst cases below, and decide whether they matter to you."
NOTHING_LOST = "Nothing was lost. If you meant the model to change, accept the change."
OTHER_ANSWERS = "Read the answers that changed. If they suit you as well as the old ones, accept the change."


@dataclass(frozen=True)
class Change:
    """Rule v3's figures, for a suite or for the tier."""

    partner: str
    assessment: Assessment
    misses: Misses
    partner_misses: Misses
    answered: tuple[float, float]  # the candidate's share and the partner's
    accuracy: tuple[float, float] | None = None  # the candidate's and the partner's; None for the tier
    collapsed: dict[str, Subset] = field(default_factory=dict)  # subsets that fell through the floor


def on_answers(verdict: Verdict, detail: str, figures: object = None) -> Finding:
    return Finding(verdict, detail, HOLD_BACK if verdict == Verdict.FAIL else READ_THE_CASES, figures, judged=True)


def accept_command(run_dir: str, target: str) -> str:
    """Pins the candidate's answers, so that later runs are held against them."""
    words = ["dgem-matrix", "reference", run_dir, "--target", target, "--accept", "REASON", "--out", "reference.json"]
    return shlex.join(words)


def percent(share: float) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{math.floor(round(1000 * share, 6)) / 10:g}%"


def points(share: float, signed: bool = False) -> str:
    return format(round(100 * share, 1) + 0.0, "+.1f" if signed else ".1f")


def interval(loss: Loss) -> tuple[float, float]:
    """Of the change, which is the loss with its sign turned."""
    return max(-loss.size - loss.margin, -1), min(-loss.size + loss.margin, 1)


def is_gain(loss: Loss) -> bool:
    return interval(loss)[0] > 0


def level(loss: Loss) -> float:
    return 1 - 2 * loss.alpha


def change_text(loss: Loss) -> str:
    low, high = (points(end, True) for end in interval(loss))
    decimals = max(-math.floor(math.log10(200 * loss.alpha)), 0)
    return f"{points(-loss.size, True)} points ({level(loss):.{decimals}%} interval {low} to {high})"


def _sign(sign: Sign, size: float, partner: str) -> str:
    return {
        "broken": f"{counted(round(size), 'case')} broke outright",
        "drift": f"about {size:.0%} of its answers are not those of {partner}, beyond what varies between repeats",
        "instability": f"its own repeats disagree on {points(size)}% more of the cases",
        "confidence": f"its confidence {'rose' if size > 0 else 'fell'} by {points(abs(size))} points",
    }[sign]


def _where(assessment: Assessment) -> str:
    worst = sorted(assessment.subsets.items(), key=lambda item: -item[1].size)
    named = ", ".join(f"{name} ({points(-loss.size, True)})" for name, loss in worst[:_SUBSETS_NAMED])
    more = f" and {len(worst) - _SUBSETS_NAMED} more" if len(worst) > _SUBSETS_NAMED else ""
    return named and f"the loss is largest in {named}{more}"


def _fewer_answers(change: Change) -> str:
    ours, theirs = map(percent, change.answered)
    counts, words = change.misses.counts, change.misses.words
    causes = (
        _CAUSES.get(cause, cause) + (f' ("{words[cause]}")' if cause in words else "")
        for cause in sorted(counts, key=lambda cause: -counts[cause])
    )
    why = f": the rest was {' or '.join(causes)}" if counts else ""
    return f"It answered only {ours} of what it was asked, and {change.partner} {theirs}{why}"


def _gaps(change: Change) -> Iterator[str]:
    """What the comparison lacks."""
    found, partner = change.assessment, change.partner
    if found.uncompared and not found.answers_less:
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
    measured = f"{change_text(loss)} on {counted(loss.cases, 'case')}"
    collapsed = ", ".join(f"{name} {one.correct}/{one.attempted}" for name, one in change.collapsed.items())
    doubts = list(
        filter(None, [*_gaps(change), collapsed and f"it fell through the floor in {collapsed}", _where(found)])
    )
    also = [*doubts, *(_sign(sign, size, partner) for sign, size in found.signs.items())]
    if found.answers_less:
        both = f"Where both answered, {'it is worse beyond chance:' if loss.worse else 'the change is'} {measured}"
        return f"{_fewer_answers(change)}. {'; '.join([both, *also])}."
    if loss.worse:
        strength = "" if found.blocks else ", but not by enough to block"
        return "; ".join([f"Worse than {partner} beyond chance{strength}: {measured}, p={loss.p:.2g}", *also]) + "."
    if doubts:
        return f"Against {partner} the change is {measured}, but {' and '.join(also)}."
    if also and is_gain(loss):
        return f"Better than {partner}: {measured}; {' and '.join(also)}."
    if also:
        return f"No loss of accuracy beyond chance, but {' and '.join(also)}. The change is {measured}."
    opening = f"Better than {partner}" if is_gain(loss) else f"No loss against {partner} beyond chance"
    if found.detectable is None:
        return f"{opening}: {measured}; too few cases to prove any drop alone."
    return f"{opening}: {measured}; a drop of {points(found.detectable)} points would have been caught."


def finding_of(verdict: Verdict, change: Change) -> Finding:
    found, finding = change.assessment, on_answers(verdict, sentence(change), change)
    if found.answers_less or (found.uncompared and not found.loss.worse):
        return replace(finding, advice=FIND_THE_CAUSE)
    if found.loss.worse:
        return finding
    if found.loss.unresolved or found.blind:
        return replace(finding, advice="Read the cases below. More cases, or more repeats, would settle it.")
    if set(found.signs) == {"confidence"}:
        return replace(finding, advice="See Calibration, and check any threshold that you set on confidence.")
    if "drift" in found.signs and not (found.subsets or change.collapsed):
        is_pure_gain = is_gain(found.loss) and "broken" not in found.signs
        return replace(finding, advice=NOTHING_LOST if is_pure_gain else OTHER_ANSWERS)
    return finding
