"""The cases behind a verdict, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl

from dgem_matrix.scoring.paired import Pair, evidence, mean_over_runs
from dgem_matrix.scoring.pairing import CASE, pair_up, with_odds
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import Flags

Kind = Literal["broken", "unanswered", "worse", "wrong", "different", "better", "fixed"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # worst first
MEANINGS: dict[Kind, str] = {
    "broken": "right in every run before, and wrong in every run now",
    "unanswered": "refused or failed in every run now",
    "worse": "right less often than before, which noise alone also does",
    "wrong": "wrong in some run, with nothing to compare it with",
    "different": "wrong both times, with another answer",
    "better": "right more often than before, which noise alone also does",
    "fixed": "wrong or unanswered in every run before, and right in every run now",
}


@dataclass(frozen=True)
class ChangedCase:
    target: str
    suite: str
    case: str
    subset: str | None
    kind: Kind
    loss: float  # of credit for the right answer, from -1 to 1; with nothing to compare, the share of wrong answers


@dataclass(frozen=True)
class Repeat:
    run: int
    actual: str | None
    right: bool | None
    confidence: float | None
    p_gold: float | None
    refusal: str | None
    error: str | None
    output: str | None  # of a golden case
    failed_checks: str | None


@dataclass(frozen=True)
class Asked:
    """One question of a case, with every target's repeats."""

    qid: str | None
    expected: str | None
    repeats: dict[str, list[Repeat]]


def _kinds(pair: Pair) -> dict[Kind, Flags]:
    """By question."""
    theirs, ours = pair.baseline, pair.candidate
    before, now = (mean_over_runs(side.right, side.answered) for side in (theirs, ours))
    shared = ((theirs.pick[:, None] == ours.pick[None]) & theirs.answered[:, None]).any(axis=(0, 1))
    return {
        "broken": (before == 1) & (now == 0),
        "unanswered": ~np.isnan(before) & np.isnan(now),
        "worse": now < before,
        "different": (before == 0) & (now == 0) & ~shared,
        "better": (now > before) & ((before > 0) | (now < 1)),
        "fixed": (np.nan_to_num(before) == 0) & (now == 1),
    }


def _compared(theirs: pl.DataFrame, ours: pl.DataFrame, quick: bool) -> Iterator[tuple[str, Kind, float]]:
    pair = pair_up(theirs, ours, "", quick, by_request=False)
    loss, seen = np.nan_to_num(evidence(pair).loss.values, nan=1.0), set[int]()
    for kind, flags in _kinds(pair).items():
        for case in set(pair.case[flags].tolist()) - seen:
            seen.add(case)
            yield pair.case_ids[case], kind, float(loss[case])


def _alone(rows: pl.DataFrame) -> Iterator[tuple[str, Kind, float]]:
    cases = rows.group_by(case=CASE).agg(wrong=1 - pl.col("accurate").mean()).drop_nulls("case")
    for case, wrong in cases.iter_rows():
        if wrong is None:
            yield case, "unanswered", 1.0
        elif wrong:
            yield case, "wrong", wrong


def _is_listed(scores: RunScores, suite: str, target: str) -> bool:
    """A side that gave no answer leaves nothing to compare. One that never had the suite is no such failure."""
    if (baseline := scores.header.baseline) is None:
        return True
    if sides := scores.with_baseline(suite, target):
        return all(rows["answered"].any() for rows in sides)
    entry = scores.header.target(baseline)
    return entry.role == "reference" or entry.source is not None or suite in entry.not_applicable


def listed_suites(scores: RunScores) -> list[tuple[str, str]]:
    """The suites and targets whose cases were compared, or can stand alone."""
    judged = scores.header.candidates or [target.name for target in scores.header.targets]
    return [
        key for key, rows in scores.repeats.items() if key[1] in judged and rows.height and _is_listed(scores, *key)
    ]


def changed_cases(scores: RunScores) -> list[ChangedCase]:
    found = []
    for suite, target in listed_suites(scores):
        rows = scores.repeats[suite, target]
        sides, subsets = scores.with_baseline(suite, target), dict(rows.select(CASE, "subset").iter_rows())
        cases = _compared(*sides, scores.header.quick) if sides else _alone(rows)
        found += [ChangedCase(target, suite, case, subsets.get(case), kind, loss) for case, kind, loss in cases]
    return sorted(found, key=lambda one: (KINDS.index(one.kind), -one.loss, one.suite, one.case, one.target))


def answers_to(scores: RunScores, cases: Sequence[ChangedCase]) -> dict[tuple[str, str], list[Asked]]:
    """By suite and case. The baseline or reference comes first among the targets."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for one in cases:
        wanted[one.suite].add(one.case)
    found: dict[tuple[str, str], dict[str, Asked]] = defaultdict(dict)
    columns = ("run", "actual", "accurate", "confidence", "p_gold", "refusal", "error", "output", "failed_checks")
    for (suite, target), rows in sorted(scores.repeats.items(), key=lambda item: item[0][1] != scores.header.baseline):
        chosen = with_odds(rows.filter(CASE.is_in(list(wanted[suite])))).sort("run", maintain_order=True)
        qid = pl.coalesce("qid", pl.col("id").str.split("#").list.get(1, null_on_oob=True))
        for case, id, name, expected, *repeat in chosen.select(CASE, "id", qid, "expected", *columns).iter_rows():
            asked = found[suite, case].setdefault(id, Asked(name, expected, {}))
            asked.repeats.setdefault(target, []).append(Repeat(*repeat))
    return {key: list(questions.values()) for key, questions in found.items()}


def commonest(cases: Sequence[ChangedCase], count: int = 3) -> list[tuple[str, int]]:
    """Where the cases of the worst kinds are: the suites and subsets that hold more than one."""
    bad = (one for one in cases if one.kind in ("broken", "unanswered", "wrong"))
    places = Counter(" / ".join(filter(None, (one.suite, one.subset))) for one in bad)
    return [(place, held) for place, held in places.most_common(count) if held > 1]
