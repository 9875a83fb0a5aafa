"""Rule v3's findings in plain words, and as data."""

from dgem_matrix.gates.assessment import Assessment, Loss, Sign
from dgem_matrix.gates.model import Change
from dgem_matrix.jsonio import Json

_SUBSETS_NAMED = 3


def points(share: float, signed: bool = False) -> str:
    return f"{round(100 * share, 1) + 0.0:{'+' * signed}.1f}"


def interval(loss: Loss) -> tuple[float, float] | None:
    """Of the change, which is the loss with its sign turned."""
    return None if loss.margin is None else (max(-loss.size - loss.margin, -1), min(-loss.size + loss.margin, 1))


def change_text(loss: Loss) -> str:
    ends = interval(loss)
    span = f" (95% interval {points(ends[0], True)} to {points(ends[1], True)})" if ends else ""
    return f"{points(-loss.size, True)} points{span}"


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


def sentence(change: Change) -> str:
    found, partner = change.assessment, change.partner
    loss = found.loss
    measured = f"{change_text(loss)} on {loss.cases:,} case(s)"
    collapsed = ", ".join(f"{name} {one.correct}/{one.attempted}" for name, one in change.collapsed.items())
    also = [collapsed and f"it fell through the floor in {collapsed}", _where(found)]
    also = [*filter(None, also), *(_sign(sign, size, partner) for sign, size in found.signs.items())]
    if found.worse:
        opening = f"Worse than {partner} beyond chance{'' if found.blocks else ', but not by enough to block'}"
        return "; ".join([f"{opening}: {measured}, p={loss.p:.2g}", *also]) + "."
    if also:
        return f"Against {partner} the change is {measured}, but {' and '.join(also)}."
    ends = interval(loss)
    opening = (
        f"Better than {partner}"
        if ends and ends[0] > 0 and loss.p > 0.999
        else f"No loss against {partner} beyond chance"
    )
    if found.detectable is None:
        return f"{opening}: {measured}; too few cases to prove any drop alone."
    return f"{opening}: {measured}; a drop of {points(found.detectable)} points would have been caught."


def _loss_block(loss: Loss) -> Json:
    return {
        "cases": loss.cases,
        "change": -loss.size + 0.0,
        "interval": interval(loss),
        "p": loss.p,
        "alpha": loss.alpha,
    }


def block(change: Change) -> Json:
    """Shares of 1, like every other figure in the summary."""
    found = change.assessment
    return _loss_block(found.loss) | {
        "against": change.partner,
        "change_in_accuracy": -found.plain_loss + 0.0,
        "detectable_drop": found.detectable,
        "signs": found.signs,
        "subsets": {name: _loss_block(loss) for name, loss in found.subsets.items()},
    }
