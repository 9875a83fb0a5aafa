"""Whether a loss is certain yet, by a test that stays valid however often it looks.

It bets on each case that the candidate does worse. While a case's loss is as likely to have either sign, the wealth is
a martingale, and Ville's inequality (1939) bounds the chance that it ever reaches 1 / alpha.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.paired import CreditScale, Side, by_case, credit_scale
from dgem_matrix.scoring.statistics import Floats

_BETS = np.array([0.25, 0.5, 1, 2, 4, 8])[:, None]
_PLAIN_WEIGHT = 0.3  # of the wealth that bets on right and wrong alone, where there is credit too
_PLAIN_EVIDENCE = 2.0  # standard deviations; only fewer right answers are blocked
_FEWEST_RANKED, _MOST_RANKED = 30, 2_000  # questions from which credit gets its scale


def _joined(first: Side, second: Side) -> Side:
    return Side(*(np.hstack(pair) for pair in zip(vars(first).values(), vars(second).values(), strict=True)))


@dataclass
class Wager:
    alpha: float
    least: float  # the smallest loss that is blocked
    cases: int = 0  # that both sides answered
    loss: float = 0.0  # the sum of their differences in right answers
    _squares: float = 0.0
    _wealth: Floats = field(default_factory=lambda: np.zeros((2, len(_BETS))))  # logarithms, for plain and for credit
    _seen: tuple[Side, Side] | None = None
    _scale: CreditScale | None = None

    def add(self, theirs: Side, ours: Side, case: Codes) -> None:
        """One run of some more cases. Their credit is ranked only among earlier answers."""
        both = theirs.answered[0] & ours.answered[0]
        plain = credit = theirs.right[0].astype(float) - ours.right[0]
        if self._scale:
            credit = np.subtract(*self._scale.credits(theirs, ours))[0]
        losses = np.nan_to_num([by_case(np.where(both, loss, np.nan), case) for loss in (plain, credit)])
        self._wealth += np.log1p(np.tanh(_BETS * losses[:, None])).sum(axis=2)
        self.cases += int((np.bincount(case, both) > 0).sum())
        self.loss, self._squares = self.loss + losses[0].sum(), self._squares + losses[0] @ losses[0]
        if self._seen is None or self._seen[0].pick.size < _MOST_RANKED:
            self._seen = (
                (_joined(self._seen[0], theirs), _joined(self._seen[1], ours)) if self._seen else (theirs, ours)
            )
            self._scale = credit_scale(*self._seen) if self._seen[0].pick.size >= _FEWEST_RANKED else None

    @property
    def is_certain(self) -> bool:
        plain, credit = np.exp(self._wealth.clip(max=50)).mean(axis=1)
        is_large = self.loss >= max(self.least * self.cases, _PLAIN_EVIDENCE * math.sqrt(self._squares))
        return bool(is_large and _PLAIN_WEIGHT * plain + (1 - _PLAIN_WEIGHT) * credit >= 1 / self.alpha)
