from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gate import measure
from benchmarks.simulation import T1, Scenario, draw_tier
from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.assessment import assess
from dgem_matrix.scoring.paired import Side, evidence
from tests.support.runs import ACCURACY, Run, answers, row


@pytest.fixture
def run(tmp_path):
    return lambda suites=None, **more: Run(tmp_path, suites, rule="v3", **more)


@pytest.mark.parametrize(
    ("change", "figure", "least", "most"),
    [
        ("None", "not_pass", 0, 5),
        ("Every case a little worse, 1 point", "fail", 70, 100),
        ("The candidate refuses its hardest 10%", "not_pass", 100, 100),
        ("6 points better", "fail", 0, 0),
        ("2 points worse, and less sure when wrong", "fail", 80, 100),
        ("0.5 points better, and surer when wrong", "fail", 0, 0),
        ("A deterministic model; 0.3% of answers flip, as many each way", "not_pass", 0, 12),
        ("Only the candidate has lasting errors, on 8% of 100 cases in one run", "fail", 100, 100),
        ("Temperature halved", "fail", 0, 0),
        ("Temperature doubled", "not_pass", 100, 100),
    ],
)
def test_a_few_rows_of_the_benchmark(change, figure, least, most):
    assert least <= measure(change, 25, seed=7)[figure] <= most


def test_copied_repeats_do_not_shrink_the_p_value():
    def copied(side):
        return Side(*(np.repeat(values, 10, axis=0) for values in vars(side).values()))

    pairs = draw_tier(
        np.random.default_rng(1), {name: T1[name] for name in ("di_wide", "rag_dev")}, Scenario(diffuse=1)
    )
    copies = {name: replace(p, baseline=copied(p.baseline), candidate=copied(p.candidate)) for name, p in pairs.items()}
    assert assess(copies, Thresholds())[0].loss.p == pytest.approx(assess(pairs, Thresholds())[0].loss.p)


@pytest.mark.parametrize("temperature", [0.3, 4])
def test_temperature_alone_is_no_loss_and_hides_none(temperature):
    def losses(scenario):
        return evidence(draw_tier(np.random.default_rng(2), {"one": T1["di_wide"]}, scenario)["one"]).loss.values

    assert losses(Scenario(diffuse=2, temperature=temperature)) == pytest.approx(losses(Scenario(diffuse=2)))


def test_receipts_give_what_the_benchmark_s_arrays_give(run):
    pair = draw_tier(np.random.default_rng(3), {"items": T1["rag_dev"]}, Scenario(diffuse=3))["items"]

    def receipts(side):
        gold = np.where(side.right, side.confidence, 1 - side.confidence)
        shares = [[{"+": p, "-": 1 - p} for p in one] for one in gold.tolist()]
        return [
            {"kind": "systemone", "cases": [row(n, max(p, key=p.get), probabilities=p) for n, p in enumerate(one)]}
            for one in shares
        ]

    summary = run().add("items", new=receipts(pair.candidate), old=receipts(pair.baseline)).summary()
    found, expected = summary["changes"]["new"]["accuracy"], assess({"items": pair}, Thresholds())[0].loss
    assert (found["change"], found["p"]) == pytest.approx((-expected.size, expected.p), rel=1e-3)
    assert found["interval"][0] < found["change"] < found["interval"][1]


def test_a_loss_fails_and_the_same_gain_does_not(run):
    built = run({"up": ACCURACY, "down": ACCURACY})
    good, bad = ["+" * 100] * 3, ["+" * 80 + "-" * 20] * 3
    verdicts = built.add("up", new=good, old=bad).add("down", new=bad, old=good).verdicts()
    assert (verdicts["up"], verdicts["down"]) == ("REVIEW", "FAIL")
    assert built.details["down"].startswith("Worse than old beyond chance: -20.0 points (99.1% interval -30.8 to")
    assert built.summary()["overall_by_rule_v2"] == {"new": "FAIL"}


def test_a_small_suite_cannot_pose_as_proof(run):
    built = run().add("items", new="+" * 30, old="+" * 30)
    assert built.verdicts()["overall"] == "PASS"
    assert "a drop of 27.9 points would have been caught" in built.details["items"]


def test_a_few_cases_that_break_outright_are_reviewed(run):
    built = run().add("items", new=["---" + "+" * 200] * 3, old=["+" * 203] * 3)
    assert built.verdicts()["items"] == "REVIEW" and "3 cases broke outright" in built.details["items"]


def test_cases_that_only_the_candidate_refuses_are_lost(run):
    assert run().add("items", new="r" * 20 + "+" * 80, old="+" * 100).verdicts()["items"] == "FAIL"


def test_the_baseline_s_refusals_offset_no_loss(run):
    built = run().add("items", new="+" * 20 + "-" * 20 + "+" * 60, old="r" * 20 + "+" * 80)
    assert built.verdicts()["items"] == "FAIL"


def test_questions_of_one_case_count_once(run):
    def receipt(marks):
        return {"kind": "systemone", "cases": [row(n, mark, case=f"k{n // 20}") for n, mark in enumerate(marks)]}

    assert run().add("items", new=receipt("-" * 40 + "+" * 960), old=receipt("+" * 1000)).verdicts()["items"] == "PASS"


def test_a_loss_in_one_subset_is_named_even_if_the_suite_is_level(run):
    def receipt(thai, others):
        cases = [row(n, mark, subset="th" if n < 50 else "en") for n, mark in enumerate(thai + others)]
        return {"kind": "systemone", "cases": cases}

    built = run({"items": ACCURACY | {"subsets": "language"}})
    built.add("items", new=receipt("-" * 20 + "+" * 30, "+" * 500), old=receipt("+" * 50, "-" * 20 + "+" * 480))
    assert built.verdicts()["items"] == "REVIEW" and "language th (-40.0)" in built.details["items"]


@pytest.mark.parametrize(("before", "after", "verdict"), [(19, 13, "FAIL"), (8, 8, "PASS"), (14, 13, "PASS")])
def test_the_floor_blocks_only_a_fall(run, before, after, verdict):
    new, old = (answers("+" * right + "-" * (20 - right), subset="th") for right in (after, before))
    assert run({"spot": ACCURACY | {"subset_floor": True}}).add("spot", new=new, old=old).verdicts()["spot"] == verdict


@pytest.mark.parametrize(
    ("ratio", "spread", "verdict"), [(1.3, 0.05, "FAIL"), (1.15, 0.05, "REVIEW"), (1.3, 1.5, "PASS")]
)
def test_latency_trips_only_beyond_its_noise(run, ratio, spread, verdict):
    def receipt(seed, median):
        times = np.random.default_rng(seed).lognormal(0, spread, 100)
        return {"modes": {"q1": {"ok": 100, "wall_p50": median, "samples_ms": list(times * median / np.median(times))}}}

    built = run({"latency": {"kind": "latency"}}).add("latency", new=receipt(1, 90 * ratio), old=receipt(2, 90))
    assert built.verdicts()["latency"] == verdict


@pytest.mark.parametrize(("flips", "verdict"), [(6, "PASS"), (20, "REVIEW")])
def test_option_order_trips_only_beyond_its_noise(run, flips, verdict):
    built = run({"order": {"kind": "systemone", "permutes": ["none", "random"]}})
    built.add("order", "none", new="+" * 100, old="+" * 100)
    built.add("order", "random", new="-" * flips + "+" * (100 - flips), old="+" * 100)
    assert built.verdicts()["order"] == verdict


@pytest.mark.parametrize("more", [{"exact_baseline": True}, {"temperature": 0.5}, {"temperature": 2}])
def test_rounding_that_differs_between_the_targets_is_no_loss_and_no_gain(more):
    pairs = draw_tier(np.random.default_rng(4), T1, Scenario(noise=0, decimals=2, **more))
    assert abs(assess(pairs, Thresholds())[0].loss.size) < 0.001
