"""How much of a suite a target answered, whether or not its answers are scored."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from dgem_matrix.scoring.rows import Answers
from dgem_matrix.scoring.statistics import mean_of_known


@dataclass(frozen=True)
class Tally:
    """Means over the receipts of every run and option order; `refusals` is their sum."""

    attempted: float
    answered: float
    errors: float
    coverage: float
    refusals: dict[str, int]

    @property
    def mostly_unanswered(self) -> bool:
        return self.answered < self.attempted / 2


def tally(receipts: list[Answers]) -> Tally:
    refusals = Counter(cause for one in receipts for cause in one.rows["refusal"].drop_nulls())
    return Tally(
        attempted=fmean(one.attempted for one in receipts),
        answered=fmean(one.answered for one in receipts),
        errors=refusals["error"] / len(receipts),
        coverage=mean_of_known(one.answered / one.attempted for one in receipts if one.attempted) or 0.0,
        refusals=dict(sorted(refusals.items())),
    )
