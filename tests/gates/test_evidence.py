"""Nothing passes on missing evidence."""

import pytest

from tests.support.runs import ACCURACY, Run

GOOD = "+" * 100
ORDER = {"kind": "systemone", "permutes": ["none", "none2", "random"]}


@pytest.mark.parametrize("kind", ["health", "contract", "dgem", "systemone", "latency", "adapter_probes", "kit_compat"])
@pytest.mark.parametrize(("result", "cause"), [(None, "not run"), (OSError("disk full"), "disk full")])
def test_a_suite_of_any_kind_without_its_receipt_fails_with_the_cause(tmp_path, kind, result, cause):
    run = Run(tmp_path, {"it": {"kind": kind}}, None).add("it", new=result)
    assert run.verdicts()["it"] == "FAIL" and cause in run.details["it"]


@pytest.mark.parametrize(
    ("suite", "receipt"),
    [
        *(({"kind": kind}, {}) for kind in ("health", "contract", "latency", "adapter_probes", "kit_compat")),
        ({"kind": "latency"}, {"modes": {"q1": {"n": 5}}}),
        ({"kind": "dgem", "summary": "boxes"}, {}),
        ({"kind": "dgem", "summary": "boxes"}, {"mean_expectation_iou": 0, "cases": [{"id": "a", "error": "x"}]}),
        ({"kind": "systemone"}, "ee"),
        (ACCURACY, ""),
    ],
)
def test_an_empty_receipt_fails(tmp_path, suite, receipt):
    assert Run(tmp_path, {"it": suite}, None).add("it", new=receipt).verdicts()["overall"] == "FAIL"


@pytest.mark.parametrize(
    ("second", "cause"), [(None, "run 2: not run"), ("erntt", 'capacity 1 "at most 26 options", error 1 "boom", na 1')]
)
def test_one_good_repeat_does_not_cover_for_another(tmp_path, second, cause):
    run = Run(tmp_path).add("items", new=[GOOD, second], old=[GOOD, GOOD])
    assert run.verdicts()["items"] == "FAIL" and cause in run.details["items"]


@pytest.mark.parametrize("old", [None, OSError("down"), "e" * 100, "+" * 97 + "eee", "+" * 10 + "r" * 90])
def test_a_broken_baseline_lets_no_candidate_pass(tmp_path, old):
    run = Run(tmp_path, reference={"suites": {"items": {"accuracy": [0.9, 1]}}}).add("items", new=GOOD, old=old)
    verdicts = run.verdicts()
    assert verdicts["baseline"] == verdicts["overall"] == "REVIEW"


def test_an_unhealthy_baseline_lets_no_candidate_pass(tmp_path):
    run = Run(tmp_path, {"up": {"kind": "health"}}).add("up", new={"ok": True}, old={"ok": False, "status": 503})
    assert run.verdicts()["overall"] == "REVIEW" and "status 503" in run.details["baseline"]


def test_nothing_judged_is_review(tmp_path):
    run = Run(tmp_path, baseline=None).add("items", new=GOOD)
    assert run.verdicts() == {"items": "INFO", "coverage": "PASS", "evidence": "REVIEW", "overall": "REVIEW"}


def test_nothing_applicable_is_review(tmp_path):
    run = Run(tmp_path, {"up": {"kind": "health"}}, None)
    run.header.targets[0].not_applicable = {"up": "no such route"}
    assert run.verdicts()["overall"] == "REVIEW"


def test_the_spot_check_s_floor_is_evidence(tmp_path):
    run = Run(tmp_path, {"items": ACCURACY, "spot": ACCURACY | {"subset_floor": True}}, None)
    assert run.add("items", new=GOOD).add("spot", new=GOOD).verdicts()["overall"] == "PASS"


def test_a_partial_run_is_marked(tmp_path):
    run = Run(tmp_path).add("items", new=GOOD, old=GOOD)
    run.header.left_out = ["latency"]
    published = run.publish()
    assert published.summary.partial and "Partial run" in published.markdown and run.verdicts()["partial"] == "INFO"


def test_a_server_that_changed_during_the_run_fails(tmp_path):
    run = Run(tmp_path).add("items", new=GOOD, old=GOOD)
    run.header.targets[0].health, run.header.targets[0].health_at_end = {"version": "1"}, {"version": "2"}
    assert run.verdicts()["version"] == "FAIL"


@pytest.mark.parametrize("suite", [ACCURACY, {"kind": "systemone"}])
@pytest.mark.parametrize(
    ("new", "old", "verdict"),
    [
        ("e", "+", "REVIEW"),
        ("r", "+", "REVIEW"),
        ("ee", "ee", "PASS"),
        ("eee", "eee", "REVIEW"),
        ("r" * 50, "r" * 50, "PASS"),
        ("r" * 51, "r" * 51, "REVIEW"),
        ("e", None, "REVIEW"),
        ("r", None, "INFO"),
        ("n", None, "PASS"),
        ("t" * 51, None, "REVIEW"),
    ],
)
def test_coverage_watches_every_suite_with_answers(tmp_path, suite, new, old, verdict):
    sides = {name: marks.ljust(100, "+") for name, marks in {"new": new, "old": old}.items() if marks}
    assert Run(tmp_path, {"it": suite}, old and "old").add("it", **sides).verdicts()["coverage"] == verdict


def test_an_order_suite_whose_shuffled_pass_mostly_failed_does_not_pass(tmp_path):
    run = Run(tmp_path, {"order": ORDER})
    for perm in ORDER["permutes"]:
        run.add("order", perm, new="+".ljust(100, "e") if perm == "random" else GOOD, old=GOOD)
    assert run.verdicts()["overall"] == "REVIEW" and "error 99" in run.details["coverage"]


def test_boxes_whose_requests_mostly_failed_do_not_pass(tmp_path):
    receipt = {"mean_expectation_iou": 0.1, "cases": [{"id": "a"}, *({"id": id, "error": "x"} for id in "bcd")]}
    run = Run(tmp_path, {"boxes": {"kind": "dgem", "summary": "boxes"}}, None).add("boxes", new=receipt)
    assert run.verdicts()["overall"] == "REVIEW"


@pytest.mark.parametrize("name", ["coverage", "baseline", "evidence", "partial", "version"])
def test_a_suite_named_like_a_whole_run_gate_keeps_its_own_verdict(tmp_path, name):
    run = Run(tmp_path, {name: ACCURACY}).add(name, new=OSError("down"), old=None)
    run.header.left_out, run.header.targets[0].health_at_end = ["other"], {"version": "2"}
    verdicts = run.verdicts()
    assert verdicts[name] == "FAIL" and "down" in run.details[name] and f"run:{name}" in verdicts
