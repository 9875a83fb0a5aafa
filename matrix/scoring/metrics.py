"""The metrics of one run of a suite, and of all its runs on one target."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from dgem_matrix.scoring import statistics
from dgem_matrix.scoring.agreement import within
from dgem_matrix.scoring.rows import Answers
from dgem_matrix.scoring.statistics import Bin, Flags, Floats, mean_of_known
from dgem_matrix.scoring.temperature import HeldOut, held_out


@dataclass(frozen=True)
class Metrics:
    """Over answered rows. None where no row has what the metric needs."""

    accuracy: float | None
    coverage: float | None
    macro_f1: float | None
    case_exact: float | None
    ece10: float | None
    auroc: float | None
    brier: float | None
    nll: float | None
    mean_conf: float | None
    wall_p50: float | None
    soft_acc: float | None
    soft_brier: float | None
    abs_err_ev: float | None


@dataclass(frozen=True)
class RunMetrics:
    run: int
    n: int
    correct: int
    attempted: int
    answered: int
    refusals: dict[str, int]
    metrics: Metrics


@dataclass(frozen=True)
class Subset:
    attempted: int = 0
    answered: int = 0
    correct: int = 0
    mean_conf: float | None = None

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.answered if self.answered else None


@dataclass(frozen=True)
class SuiteScores:
    rows: pl.DataFrame  # of every run, answered or not, in the shape of rows.ROW_SCHEMA
    runs: list[RunMetrics]  # runs with no answer included
    metrics: Metrics  # unweighted means of the runs' known values
    refusals: dict[str, int]
    noise_within: float | None
    reliability: list[Bin]
    heldout: HeldOut | None  # of the first run
    subsets: dict[str, Subset]  # of the first run; rows with no subset are under ""

    @property
    def accuracy_range(self) -> list[float]:
        """The lowest and the highest run; empty if none has an answer."""
        known = [run.metrics.accuracy for run in self.runs if run.metrics.accuracy is not None]
        return [min(known), max(known)] if known else []


def macro_f1(answered: pl.DataFrame) -> float | None:
    """Mean F1 over the labels that occur as gold; each question has labels of its own. None without rows."""
    gold = answered.group_by("qid", label="expected").agg(
        gold=pl.len(), hits=(pl.col("expected") == pl.col("actual")).sum()
    )
    given = answered.group_by("qid", label="actual").agg(given=pl.len())
    labels = gold.join(given, ["qid", "label"], "left", nulls_equal=True)
    scores = labels.select(2 * pl.col("hits") / (pl.col("gold") + pl.col("given").fill_null(0)))
    return mean_of_known(scores.to_series())  # an exact sum, so the order of the groups cannot change it


def case_exact(answered: pl.DataFrame) -> float | None:
    """The share of cases with every answer right. None if rows name no case, or no case has several answers."""
    if answered["case"].has_nulls() or answered["qid"].has_nulls():
        return None
    cases = answered.group_by("case").agg(pl.col("accurate").all())
    return int(cases["accurate"].sum()) / cases.height if cases.height < answered.height else None


def _confidences(rows: pl.DataFrame) -> tuple[Floats, Flags]:
    known = rows.select("confidence", "accurate").drop_nulls()
    return known["confidence"].to_numpy(), known["accurate"].to_numpy()


def score_answers(answers: Answers) -> RunMetrics:
    answered = answers.rows.drop("labels", "probabilities").filter("answered")
    correct = int(answered["accurate"].sum())
    times = answered["wall_ms"].drop_nulls().sort()
    means = answered.select("brier", "nll", "soft_acc", "soft_brier", "abs_err_ev", mean_conf="confidence").mean()
    metrics = Metrics(
        accuracy=correct / answered.height if answered.height else None,
        coverage=answers.answered / answers.attempted if answers.attempted else None,
        macro_f1=macro_f1(answered),
        case_exact=case_exact(answered),
        ece10=statistics.calibration_error(*_confidences(answered)),
        auroc=statistics.auroc(*_confidences(answered)),
        wall_p50=times[len(times) // 2] if len(times) else None,
        **means.row(0, named=True),
    )
    refusals = _count_refusals(answers.rows)
    return RunMetrics(answers.run, answered.height, correct, answers.attempted, answers.answered, refusals, metrics)


def _count_refusals(rows: pl.DataFrame) -> dict[str, int]:
    return dict(sorted(Counter(rows["refusal"].drop_nulls()).items()))


def subsets_of(rows: pl.DataFrame) -> dict[str, Subset]:
    groups = rows.group_by(pl.col("subset").fill_null("")).agg(
        pl.len(), pl.col("answered").sum(), pl.col("accurate").sum(), pl.col("confidence").mean()
    )
    subsets = {name: Subset(*counts) for name, *counts in groups.sort("subset").iter_rows()}
    if len(subsets) > 1 and not subsets.get("", Subset()).answered:
        subsets.pop("", None)  # dgem's harness drops the subset from a row that crashed
    return subsets


def score_suite(receipts: list[Answers], calibrate: bool = True) -> SuiteScores:
    receipts = sorted(receipts, key=lambda answers: answers.run)
    runs = [score_answers(answers) for answers in receipts]
    rows = pl.concat(answers.rows for answers in receipts)
    means = {name: mean_of_known(vars(run.metrics)[name] for run in runs) for name in vars(runs[0].metrics)}
    return SuiteScores(
        rows=rows,
        runs=runs,
        metrics=Metrics(**means),
        refusals=_count_refusals(rows),
        noise_within=within(rows),
        reliability=statistics.reliability(*_confidences(rows)),
        heldout=held_out(receipts[0].rows) if calibrate else None,
        subsets=subsets_of(receipts[0].rows),
    )
