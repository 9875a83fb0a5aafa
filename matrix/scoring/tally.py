"""How much of a suite a target answered, whether or not its answers are scored."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from dgem_matrix.scoring.rows import Answers
from dgem_matrix.scoring.statistics import mean_of_known


@dataclass(frozen=True)
class Misses:
    """The rows that have no answer."""

    counts: dict[str, int] = field(default_factory=dict)  # by cause
    words: dict[str, str] = field(default_factory=dict)  # the commonest error of each cause

    def __str__(self) -> str:
        quoted = {cause: f' "{words}"' for cause, words in self.words.items()}
        return ", ".join(f"{cause} {count}{quoted.get(cause, '')}" for cause, count in self.counts.items())

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        counts, words = Counter[str](), dict[str, str]()
        for part in sorted(parts, key=lambda one: sum(one.counts.values())):
            counts.update(part.counts)
            words |= part.words
        return cls(dict(sorted(counts.items())), words)


@dataclass(frozen=True)
class Tally:
    """Means over the receipts of every run and option order; `misses` is their sum."""

    attempted: float
    answered: float
    errors: float
    coverage: float
    misses: Misses
    refused: float = 0.0  # as too long or too wide, which chance does not decide

    @property
    def mostly_unanswered(self) -> bool:
        return self.answered < self.attempted / 2


def tally(receipts: list[Answers], quote: bool = True) -> Tally:
    """Without `quote`, no error's text is kept: it may repeat a held-out case."""
    missed = [row for one in receipts for row in one.rows.filter(answered=False).select("refusal", "error").rows()]
    counts = Counter(cause for cause, _ in missed)
    words = {cause: error for (cause, error), _ in reversed(Counter(missed).most_common()) if error and quote}
    return Tally(
        attempted=fmean(one.attempted for one in receipts),
        answered=fmean(one.answered for one in receipts),
        errors=counts["error"] / len(receipts),
        coverage=mean_of_known(one.answered / one.attempted for one in receipts if one.attempted) or 0.0,
        misses=Misses(dict(sorted(counts.items())), words),
        refused=(counts["context"] + counts["capacity"] + counts["na"]) / len(receipts),
    )
