"""`report` on run directories in the layout of dgem's harness. Every value is invented."""

import json
import math
from pathlib import Path

import jsonschema
import pytest

from tests.support.command import SAMPLES, gates, read_json
from tests.support.runs import answers, row

NAN = math.nan
ITEM = {"expected": "no", "actual": "no", "accurate": True, "confidence": 0.6, "wall_time_ms": 40}
SHARES = {"top_probabilities": {"yes": 0.1, "no": 0.3}}
INTENT = {"id": "b-1", "expected_intent": "a", "actual_intent": "a", "intent_accurate": True, "confidence": 0.7}
CRASH = {"id": "z", "suite": "xnli", "status": "exception", "error": "KeyError"}
PROBES = [{"name": "wide_27", "ok": True, "top_p": 0.97}, {"name": "gap", "ok": False, "info_only": True}]
SHAPES = {
    "health": {"kind": "health", "status": 200, "ok": True, "body": {"status": "ok"}},
    "contract": {"kind": "contract", "cases": {"wide": {"status": 400, "server_timing": None, "error": "no"}}},
    "calibration": {"cases": [ITEM | SHARES | {"id": "k", "metric": "a-check", "expected": "False"}]},
    "jev_native": {"cases": [ITEM | {"id": "j", "question_type": "noul"}, {"id": "f", "error": "prompt is too long"}]},
    "intents_banking77": {"results": [INTENT, {"id": "", "intent_accurate": False}]},
    "vision": {"receipt_kind": "bench-vision", "cases": [{"id": "v"}], "items": [ITEM | {"id": id} for id in "ab"]},
    "bbox": {"acc_at_50_expectation_pct": 75.0, "mean_expectation_iou": 0.55, "cases": [{"id": "b", "gt_box": [1]}]},
    "decision_index": {"dgem_wide_canvas_report": {"headline_decision_index": 91.0, "ece_10bin": NAN}},
    "xnli": {"kind": "systemone", "cases": [*answers("+++-nr", subset="en")["cases"], CRASH]},
    "gate_mixed_noul": {"kind": "systemone", "cases": [row(0, id=f"g/{qid}", case=None, qid=qid) for qid in "ab"]},
    "di_probes": {"kind": "adapter_probes", "cases": PROBES},
    "di_kit_compat": {"kind": "kit_compat", "skipped": True, "reason": "no kit"},
    "latency": {"kind": "latency", "sweep": {}, "modes": {"q1": {"n": 9, "ok": 9, "wall_p50": 80, "server_p50": NAN}}},
}


@pytest.fixture
def report(offline_command):
    """Receipts go by file name. By default the manifest has no role, health or finished."""

    def call(receipts, version="v2", targets=({"name": "a"},), notes="", **header):
        Path("run").mkdir()
        entries = []
        for stem, receipt in receipts.items():
            suite, *perm, target, run = stem.split("__")
            Path(f"run/{stem}.json").write_text(json.dumps(receipt))
            step = {"suite": suite, "config": target, "run": int(run[1:]), "perm": perm[0] if perm else None}
            entries.append(step | {"path": f"{stem}.json"})
        suites = list(dict.fromkeys(entry["suite"] for entry in entries))
        header = {"matrix_version": version, "tier": "T2", "suites": suites, "targets": targets} | header
        manifest = {"run_id": "old", "notes": notes, "receipts": entries, "matrix": header}
        Path("run/manifest.json").write_text(json.dumps(manifest))
        call.result = offline_command("report", "run")
        assert call.result.code in (0, 1), call.result.err
        summary = json.loads(Path("run/summary.json").read_text(), parse_constant=pytest.fail)
        jsonschema.validate(summary, read_json(SAMPLES / "format-1/summary.schema.json"))
        return summary

    return call


DONE = {"finished": "2026-10-03T06:00:00+00:00"}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_every_shape_of_receipt_is_read(report, version):
    receipts = {f"{suite}__{target}__r1": receipt for suite, receipt in SHAPES.items() for target in "ab"}
    for perm, marks in {"none": "++++", "none2": "+++-", "random": "+---", "reverse": "++--"}.items():
        receipts |= {f"order__{perm}__{target}__r1": answers(marks, perm=perm.rstrip("2")) for target in "ab"}
    summary = report(receipts, version, [{"name": "a"}, {"name": "b"}], baseline="b", **DONE)
    found, suites = gates("run", "a"), {name: block["a"] for name, block in summary["suites"].items()}
    unknown = {"vision", "gate_mixed_noul"} if version == "v1" else set()
    assert {name for name in (*SHAPES, "order") if found[name]["verdict"] not in ("PASS", "INFO")} == unknown
    assert (suites["calibration"]["nll"], suites["calibration"]["brier"]) == pytest.approx((-math.log(0.75), 0.125))
    assert suites["jev_native"]["refusals"] == {"context": 1}
    assert (suites["intents_banking77"]["accuracy"], suites["intents_banking77"]["coverage"]) == (1, 0.5)
    assert (suites["xnli"]["accuracy"], suites["xnli"]["refusals"]) == (0.75, {"capacity": 1, "error": 1, "na": 1})
    assert unknown or [suites["vision"]["runs"][0][key] for key in ("n", "attempted")] == [2, 1]
    assert [summary["order"]["a"]["block"][key] for key in ("identity_flip", "net_random")] == [0.25, 0.5]
    assert summary["summary_only"]["decision_index"]["a"] == {"headline_decision_index": 91, "ece_10bin": None}
    assert summary["summary_only"]["bbox"]["a"]["mean_expectation_iou"] == 0.55
    assert found["di_kit_compat"]["detail"] == "skipped: no kit" and found["di_probe_gap"]["verdict"] == "INFO"


@pytest.mark.parametrize(("version", "verdict", "code"), [("v1", "FAIL", 1), ("v2", "PASS", 0)])
def test_a_run_is_judged_by_the_matrix_that_it_names(report, version, verdict, code):
    results = [INTENT | {"id": f"b-{number}", "intent_accurate": number < 22} for number in range(30)]
    assert report({"intents_banking77__a__r1": {"results": results}}, version, **DONE)["overall"] == {"a": verdict}
    assert report.result.code == code


def test_an_interrupted_run_owes_the_matrix_s_repeats(report):
    assert report({"calibration__a__r1": SHAPES["calibration"]})["overall"] == {"a": "FAIL"}
    assert gates("run", "a")["calibration"]["detail"] == "no result for run 2, run 3: not run"


def test_a_step_that_crashed_without_a_trace_is_missed(report):
    receipts = dict.fromkeys(["xnli__a__r1", "xnli__b__r1", "xnli__b__r2"], answers("++"))
    assert report(receipts, targets=[{"name": "a"}, {"name": "b"}], baseline="b", **DONE)["overall"] == {"a": "FAIL"}


def test_a_vision_receipt_without_items_fails(report):
    assert report({"vision__a__r1": SHAPES["vision"] | {"items": None}}, **DONE)["overall"] == {"a": "FAIL"}


def test_competitors_are_compared_and_get_no_verdict(report):
    receipts = {"xnli__a__r1": answers("+++-"), "xnli__z__r1": answers("--++")}
    receipts |= {f"gate_mixed_noul__{target}__r1": SHAPES["gate_mixed_noul"] for target in "az"}
    summary = report(receipts, targets=[{"name": "a"}, {"name": "z", "role": "competitor"}], tier="TC", **DONE)
    rival = summary["competitors"]["z"]
    assert (rival["xnli"]["only_ref"], rival["xnli"]["only_competitor"], rival["gate_coupling"]) == (2, 1, [1])
    assert list(summary["overall"]) == ["a"]


@pytest.mark.parametrize("bad", [NAN, math.inf])
def test_a_number_that_is_not_finite_is_unknown(report, bad):
    spoilt = row(99, confidence=bad, nll=bad, wall_ms=bad, probabilities={"+": bad, "-": 0.1})
    receipts = {
        "xnli__a__r1": {"kind": "systemone", "cases": [*answers("+" * 20)["cases"], spoilt]},
        "calibration__a__r1": {"cases": [ITEM | {"id": "k", "top_probabilities": {"no": bad}}]},
        "latency__a__r1": {"modes": {"q1": {"wall_p50": bad}}},
    }
    suites = report(receipts, **DONE)["suites"]
    assert (suites["xnli"]["a"]["heldout"]["n"], suites["calibration"]["a"]["mean_conf"]) == (20, 0.6)
    assert gates("run", "a")["latency"]["verdict"] == "FAIL"


def test_markup_pipes_and_control_characters_stay_text(report):
    from markdown_it import MarkdownIt

    text = r"<b>x</b> a|b \| **c** _d_ `e` [f](http://127.0.0.1) ~~g~~ &amp;"
    nasty = f"{text}\n# h\x1b[31m\x00\u202e"
    receipts = {
        "health__a__r1": {"ok": False, "status": 503, "error": nasty},
        "xnli__a__r1": answers("++", subset=nasty),
        "order__none__a__r1": answers("++", suite=nasty),
        "di_probes__a__r1": {"cases": [{"name": nasty, "notes": [nasty]}]},
    }
    report(receipts, targets=[{"name": "a", "health": {"version": nasty}}], notes=nasty, **DONE)
    page = Path("run/report.md").read_text()
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(page)
    holding = [token.children for token in tokens if "31m" in token.content]
    assert len(holding) == 9 and page.replace("\n", "").isprintable()
    assert all([child.type for child in one] == ["text"] and text in one[0].content for one in holding)
