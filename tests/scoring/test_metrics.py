"""Metrics against scikit-learn, statsmodels and plain loops, on seeded random answers."""

import hashlib
import math
import random
from itertools import combinations, product
from statistics import fmean

import pytest
from pytest import approx
from sklearn import metrics as sk
from statsmodels.stats.contingency_tables import mcnemar

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.dgem.receipts import native_rows
from dgem_matrix.response import Response
from dgem_matrix.scoring.agreement import compare
from dgem_matrix.scoring.metrics import score_suite
from dgem_matrix.scoring.order import order_effects
from dgem_matrix.scoring.rows import framed
from dgem_matrix.scoring.statistics import mcnemar_p
from dgem_matrix.store.manifest import Step
from dgem_matrix.store.rows import RowSet
from dgem_matrix.suites.labels import answer_rows
from tests.support.runs import answers

LABELS = list("abcde")  # "d" is gold but never chosen; "e" is chosen but never gold


def drawn(seed, n=90, rare=1):
    """Small whole weights, so that confidences tie and fall on bin edges. A tenth of the requests fail."""
    draw, rows = random.Random(seed), []
    for number in range(n):
        gold = LABELS[number % 4]
        weights = {label: draw.randint(1, 3) + 4 * (label == gold) * draw.randint(0, 1) for label in LABELS} | {
            "d": rare
        }
        shares = {label: weight / sum(weights.values()) for label, weight in weights.items()}
        case = Case(f"c{number}", "text", (Question("q", "choice", "Which?", dict.fromkeys(LABELS, ""), gold),))
        reading = Response(answers={"q": shares} if draw.random() > 0.1 else {}, wall_ms=draw.randint(1, 99))
        rows += answer_rows(Step("s", "t"), case, case, reading)
    return rows


def scored(*runs):
    return score_suite([framed(RowSet(rows), run) for run, rows in enumerate(runs, 1)])


def answered(rows):
    return [row for row in rows if row["status"] == 200]


def ece(pairs):
    bins = [[(c, hit) for c, hit in pairs if min(int(c * 10), 9) == index] for index in range(10)]
    return sum(abs(sum(hit - c for c, hit in one)) for one in bins) / len(pairs)


def agreement(first, second):
    theirs = {row["id"]: row["actual"] for row in answered(second)}
    return fmean(row["actual"] == theirs[row["id"]] for row in answered(first) if row["id"] in theirs)


@pytest.mark.parametrize("seed", range(8))
def test_a_run_s_metrics_agree_with_scikit_learn(seed):
    found, rows = scored(drawn(seed)).metrics, answered(drawn(seed))
    gold, actual, right, sure = ([row[k] for row in rows] for k in ("expected", "actual", "accurate", "confidence"))
    shares = [[p / sum(row["probabilities"].values()) for p in row["probabilities"].values()] for row in rows]
    assert len(set(sure)) < len(sure) and "d" not in actual and "e" not in gold
    assert found.accuracy == approx(sk.accuracy_score(gold, actual))
    assert found.macro_f1 == approx(sk.f1_score(gold, actual, labels=LABELS[:4], average="macro", zero_division=0))
    assert found.auroc == approx(sk.roc_auc_score(right, sure))
    assert found.nll == approx(sk.log_loss(gold, shares, labels=LABELS), rel=1e-5)
    assert found.brier == approx(sk.brier_score_loss(gold, shares, labels=LABELS), rel=1e-5)
    assert found.ece10 == approx(ece(list(zip(sure, right, strict=True))))
    assert found.coverage == len(rows) / 90
    assert found.wall_p50 == sorted(row["wall_ms"] for row in rows)[len(rows) // 2]


@pytest.mark.parametrize(("a", "b"), [*product((0, 1, 7, 40), repeat=2), (2400, 2600)])
def test_mcnemar_agrees_with_statsmodels(a, b):
    assert mcnemar_p(a, b) == approx(mcnemar([[0, a], [b, 0]], exact=True).pvalue, rel=1e-9, abs=0)


def test_too_little_data_gives_none():
    assert scored(answers("+++")["cases"]).metrics.auroc is scored(answers("--")["cases"]).metrics.auroc is None
    assert scored(answered(drawn(0))[:19]).heldout is None and scored(answered(drawn(0))[:20]).heldout.n == 20
    assert {k: v for k, v in vars(scored(answers("ee")["cases"]).metrics).items() if v is not None} == {"coverage": 0}


def test_questions_keep_their_own_labels_and_a_case_is_exact_only_if_all_are_right():
    rows = [row | {"case": f"k{i // 2}", "qid": f"q{i % 2}"} for i, row in enumerate(answers("+++-")["cases"])]
    found = scored(rows).metrics
    assert (found.case_exact, found.macro_f1) == approx((0.5, (1 + 2 / 3) / 2))


@pytest.mark.parametrize("seed", range(3))
def test_the_held_out_temperature_agrees_with_a_plain_loop(seed):
    def fold(row):
        return int(hashlib.sha1(row["case"].encode()).hexdigest(), 16) % 5

    def tempered(row, t):
        weights = {label: max(p, 1e-6) ** (1 / t) for label, p in row["probabilities"].items()}
        return {label: weight / sum(weights.values()) for label, weight in weights.items()}

    def nll(row, t):
        return -math.log(max(tempered(row, t)[row["expected"]], 1e-6))

    asked = drawn(seed, rare=0.987)  # off the bins' edges, where the last bit of a softmax would pick the bin
    rows, grid = answered(asked), [step / 20 for step in range(10, 101)]
    best = [min(grid, key=lambda t: (fmean(nll(r, t) for r in rows if fold(r) != k), abs(t - 1), t)) for k in range(5)]
    found = scored(asked).heldout
    assert (found.temperatures, found.n) == (best, len(rows))
    assert found.nll_raw == approx(fmean(nll(row, 1) for row in rows))
    assert found.nll_heldout == approx(fmean(nll(row, best[fold(row)]) for row in rows))
    assert found.ece_raw == approx(ece([(row["confidence"], row["accurate"]) for row in rows]))
    assert found.ece_heldout == approx(ece([(max(tempered(r, best[fold(r)]).values()), r["accurate"]) for r in rows]))


@pytest.mark.parametrize(("error", "cause"), [("prompt is too long", "context"), ("HTTP 429: at most 8", "error")])
def test_a_native_failure_is_classed_by_its_text(error, cause):
    assert score_suite([framed(native_rows({"cases": [{"id": "a", "error": error}]}), 1)]).refusals == {cause: 1}


@pytest.mark.parametrize("seed", range(0, 20, 5))
def test_agreement_and_paired_counts_agree_with_plain_loops(seed):
    ours, theirs = [drawn(seed + i) for i in range(3)], [drawn(seed + i)[::-1] for i in (3, 4)]
    found = compare(scored(*ours).rows, scored(*theirs).rows)
    pairs = [
        (one["accurate"], other["accurate"])
        for first, second in zip(ours, theirs, strict=False)
        for one, other in product(answered(first), answered(second))
        if one["id"] == other["id"]
    ]
    assert (found.only_candidate, found.only_baseline) == (pairs.count((True, False)), pairs.count((False, True)))
    assert found.agreement == approx(fmean(agreement(*pair) for pair in product(ours, theirs)))
    assert scored(*ours).noise_within == approx(fmean(agreement(*pair) for pair in combinations(ours, 2)))


def test_order_flips_agree_with_plain_loops():
    passes = {perm: drawn(seed) for seed, perm in enumerate(("none", "none2", "random", "reverse"))}
    found = order_effects({perm: scored(rows).rows for perm, rows in passes.items()})["s"]
    identity, shuffled, reverse = (1 - agreement(passes["none"], rows) for rows in list(passes.values())[1:])
    plain = answered(passes["none"])
    first = (fmean(row[key] == "a" for row in plain) for key in ("actual", "expected"))
    expected = (len(plain), identity, shuffled, reverse, shuffled - identity, reverse - identity, *first)
    assert tuple(vars(found).values()) == approx(expected)
