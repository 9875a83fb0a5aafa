"""Other models beside a dgem target, on the same cases."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from dgem_matrix.scoring.agreement import Comparison, compare
from dgem_matrix.scoring.metrics import SuiteScores
from dgem_matrix.scoring.run import RunScores

SURE = 0.9


@dataclass(frozen=True)
class HeadToHead:
    competitor: str
    suite: str
    ref: str
    accuracy: float | None
    ref_accuracy: float | None
    paired: Comparison  # of each side's first run, so that no case counts twice
    sure_share: float | None  # of the competitor's first run: answers with a confidence of 0.9 or more
    sure_accuracy: float | None


def _first_run(suite: SuiteScores) -> pl.DataFrame:
    return suite.rows.filter(run=suite.runs[0].run)


def head_to_head(scores: RunScores) -> Iterator[HeadToHead]:
    """Against the baseline, or else the first dgem target."""
    header = scores.manifest.header
    ref = scores.manifest.header.baseline or next(
        (target.name for target in header.targets if target.role != "competitor"), ""
    )
    for name in (target.name for target in header.targets if target.role == "competitor"):
        for suite in scores.matrix.suites:
            if (theirs := scores.suites.get((suite, name))) and (ours := scores.suites.get((suite, ref))):
                sure = pl.col("confidence") >= SURE
                figures = _first_run(theirs).select(sure.mean(), pl.col("accurate").filter(sure).mean()).row(0)
                paired = compare(_first_run(theirs), _first_run(ours))
                yield HeadToHead(name, suite, ref, theirs.metrics.accuracy, ours.metrics.accuracy, paired, *figures)
