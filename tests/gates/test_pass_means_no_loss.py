"""PASS means that we looked and found no loss; FAIL never rests on chance."""

from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from benchmarks import gate, gate_recorded
from benchmarks.simulation import T1, Scenario, draw_tier, one_suite
from dgem_matrix.definition.model import Thresholds
from dgem_matrix.engine.loader import as_matrix
from dgem_matrix.gates.assessment import assess
from dgem_matrix.gates.loss import Limits, measure
from dgem_matrix.gates.rule_v3 import verdict_of
from dgem_matrix.gates.wording import interval
from dgem_matrix.scoring.paired import Differences
from dgem_matrix.scoring.served import model_change
from tests.support.runs import ACCURACY, Run, row


@pytest.fixture
def run(tmp_path):
    return lambda suites=None, **more: Run(tmp_path, suites, rule="v3", **more)


def receipt(rows):
    return {"kind": "systemone", "cases": list(rows)}


@pytest.mark.parametrize(
    ("name", "figure", "draws", "least", "most"),
    [
        ("GPT-4 on 30 primes, March to June", "not_pass", 200, 90, 100),
        ("GPT-3.5's code falls, beside its primes, which improve", "not_pass", 2, 100, 100),
        ("None: both sides lose 3%, one run", "not_pass", 60, 0, 5),
        ("None: both sides lose 3%, --quick", "fail", 60, 0, 2),
        ("None: 60 cases of the noisiest set x 3", "not_pass", 200, 0, 4),
        ("One label of GPT-4o's falls to 0%, x 1", "named", 30, 90, 100),
    ],
)
def test_recorded_answers_of_real_models(real_data, name, figure, draws, least, most):
    assert least <= gate_recorded.measure(real_data / "llm-answers/recorded.json.gz", name, draws)[figure] <= most


def test_one_run_against_five_noisy_ones_keeps_the_level():
    assert gate.measure("None, a reference of 1 run against 5 noisy runs, labels only", 300, seed=1)["fail"] <= 1


@pytest.mark.parametrize(
    ("suite", "scored"),
    [
        ({"kind": "systemone", "file": "a.csv"}, True),
        ({"kind": "golden", "file": "a.csv"}, True),
        ({"kind": "systemone", "cases": "builtin_rules"}, True),
        ({"kind": "systemone", "file": "a.csv", "accuracy": False}, False),
        ({"kind": "systemone", "permutes": ["none", "random"]}, False),
        ({"kind": "latency"}, False),
    ],
)
def test_labelled_cases_are_scored_by_default(suite, scored):
    assert bool(as_matrix({"version": "v", "tiers": {"T1": ["it"]}, "suites": {"it": suite}}).scored) is scored


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (["-" * 8 + "+" * 52], ["+" * 60]),
        (["-" * 7, "+" * 7, "x" * 7], ["+" * 7] * 3),
        (["-" + "+" * 14] * 3, ["+" * 15] * 3),
        (["-" + "+" * 59] * 3, ["+" * 60] * 3),
        (["-"], ["+"]),
        (["-" * 49 + "+" * 51], ["t" * 49 + "+" * 51]),
        (["n" * 11 + "+" * 89], ["n" * 11 + "+" * 89]),
        (["r" + "+" * 199], ["+" * 200]),
        (["-" * 200], ["++" + "-" * 198]),
    ],
)
def test_a_loss_that_anyone_can_see_is_not_a_pass(run, new, old):
    assert run().add("items", new=new, old=old).verdicts()["overall"] != "PASS"


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (["-" * 8 + "+" * 52], ["+" * 60]),
        (["-" + "+" * 14] * 3, ["+" * 15] * 3),
        (["+" * 100], ["t" * 49 + "+" * 51]),
    ],
)
def test_nor_does_a_large_suite_beside_it_hide_it(run, new, old):
    built = run({"items": ACCURACY, "other": ACCURACY}).add("items", new=new, old=old)
    assert built.add("other", new="-" * 50 + "+" * 950, old="+" * 950 + "-" * 50).verdicts()["items"] != "PASS"


def test_a_gain_in_one_suite_takes_no_power_from_another(run):
    built = run({"code": ACCURACY, "primes": ACCURACY})
    built.add("code", new="-" * 10 + "+" * 40, old="+" * 50)
    assert built.add("primes", new="+" * 900, old="-" * 400 + "+" * 500).verdicts()["code"] == "FAIL"


def test_lasting_errors_fail_in_the_server_s_own_words(run):
    built = run().add("items", new="e" * 8 + "+" * 92, old="+" * 100)
    assert built.verdicts()["overall"] == "FAIL"
    assert built.summary()["reasons"]["new"].startswith(
        'It answered only 92% of what it was asked, and old 100%: the rest was lost to errors ("boom")'
    )


def test_errors_on_both_sides_count_alike(run):
    built = run().add("items", new="e" * 30 + "+" * 970, old="+" * 970 + "e" * 30)
    assert built.verdicts()["overall"] == "PASS"


def test_a_request_that_occurs_many_times_is_one_unit(run):
    def copies(marks):
        return receipt(row(n, mark, request=f"r{n // 10}") for n, mark in enumerate(marks))

    built = run().add("items", new=copies("-" * 20 + "+" * 980), old=copies("+" * 1000))
    assert built.verdicts()["overall"] == "PASS" and "on 100 cases" in built.details["items"]


def test_a_label_that_collapses_is_named(run):
    def labelled(lost):
        marks = ["x" if n < 28 else "+" for n in range(1407)]
        given = ["-" if n in lost else mark for n, mark in enumerate(marks)]
        rows = zip(given, marks, strict=True)
        return receipt(row(n, mark, expected=gold, accurate=mark == gold) for n, (mark, gold) in enumerate(rows))

    built = run().add("items", new=labelled({*range(28), *range(100, 160)}), old=labelled(set(range(200, 280))))
    assert built.verdicts()["overall"] == "REVIEW" and "label x (-" in built.summary()["reasons"]["new"]


@pytest.mark.parametrize("old", [None, OSError("down"), "e" * 30, "-" * 30])
def test_a_comparison_that_was_not_made_is_an_error(run, old, offline_command):
    built = run().add("items", new="+" * 30, old=old)
    summary = built.summary()
    assert summary["overall"] == {"new": "REVIEW"} and summary["not_compared"] == ["new"]
    assert summary["reasons"]["new"].startswith("Not compared: ")
    assert ElementTree.parse(built.directory.path / "junit.xml").find(".//error") is not None
    assert offline_command("report", built.directory.path).code == 1


def test_most_answers_need_something_to_be_judged_by(run):
    built = run({"items": ACCURACY, "spot": ACCURACY | {"subset_floor": True}}, baseline=None)
    assert built.add("items", new="-" * 139).add("spot", new="+" * 100).verdicts()["evidence"] == "REVIEW"
    assert built.summary()["not_compared"] == []


@pytest.mark.parametrize(
    ("names", "change"),
    [
        ("a" * 10 + "b" * 10, ("a", "b")),
        ("a" * 97 + "bbb", ("a", "b")),
        ("a" * 40 + "b" * 20 + "a" * 40, ("a", "b")),
        ("ab" * 30 + "cd" * 30, ("a", "d")),
        ("a" * 30 + "ab" * 10 + "b" * 30, ("a", "b")),
        ("ab" * 50, None),
        (("a" * 10 + "b" * 10) * 5, None),
        ("abcdefghijklmnop", None),
        ("", None),
    ],
)
def test_a_model_that_changes_and_replicas_that_differ(names, change):
    assert model_change(names) == change


def test_random_replicas_are_no_change():
    random = np.random.default_rng(0)
    draws = (random.choice(list("abc"), 120, p=[0.8, 0.15, 0.05]).tolist() for _ in range(500))
    assert sum(model_change(names) is not None for names in draws) <= 1


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 1, 8]), st.sampled_from([5, 40, 300]), st.booleans())
def test_no_verdict_contradicts_its_interval(seed, points, items, labels_only):
    tier = one_suite(items, 1 + seed % 3, 0.9) | {"other": T1["di_wide"]}
    pairs = draw_tier(np.random.default_rng(seed), tier, Scenario(broken=points, labels_only=labels_only))
    whole, suites = assess(pairs, Thresholds())
    for found in (whole, *suites.values()):
        assert (interval(found.loss)[1] < 0) == found.loss.worse
        assert not (found.loss.worse and verdict_of(found) == "PASS")


def test_the_interval_is_agresti_and_min_s():
    lost, gained, cases = 30, 20, 400
    values = np.array([1.0] * lost + [-1.0] * gained + [0.0] * (cases - lost - gained))
    loss = measure(Differences(values, np.full(cases, np.nan)), Limits(0.025, 0, 0))
    b, c, n = lost + 0.5, gained + 0.5, cases + 2
    assert loss.margin == pytest.approx(norm.ppf(0.975) * np.sqrt(b + c - (b - c) ** 2 / n) / n, rel=0.01)


def test_two_latency_suites_are_both_in_the_summary(run):
    built = run({"short": {"kind": "latency"}, "long": {"kind": "latency"}}, baseline=None)
    built.add("long", new={"modes": {"q1": {"wall_p50": 90}}}).add("short", new={"modes": {"q1": {"wall_p50": 10}}})
    assert built.summary()["latency"]["new"]["modes"] == {"q1": {"wall_p50": 10}, "long: q1": {"wall_p50": 90}}
