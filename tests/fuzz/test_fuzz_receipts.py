import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgem_matrix.engine.judge import judge
from dgem_matrix.errors import StoreError
from dgem_matrix.scoring.run import score_run
from tests.fuzz.strategies import damaged
from tests.support.runs import ACCURACY, Run, answers

NATIVE = {"id": "a", "question_type": "noul", "expected": "true", "actual": "true", "accurate": True}
CELL = {"n": 2, "ok": 2, "errors": 0, "wall_p50": 5.0, "rps": 9.0, "samples_ms": [4.0, 6.0]}
RECEIPTS = {
    "rows": (ACCURACY, answers("+-e", subset="en", K=3, wall_ms=5)),
    "native": (ACCURACY, {"cases": [NATIVE | {"top_probabilities": {"true": 0.9, "false": 0.1}}, {"error": "429"}]}),
    "intents": (
        ACCURACY,
        {"results": [{"id": "a", "expected_intent": "x", "actual_intent": "x", "intent_accurate": True}]},
    ),
    "boxes": ({"kind": "dgem", "summary": "boxes"}, {"acc_at_50_expectation_pct": 50, "mean_expectation_iou": 0.5}),
    "health": ({"kind": "health"}, {"ok": True, "status": 200}),
    "contract": ({"kind": "contract"}, {"cases": {"a": {"status": 200, "expected_status": 200}}}),
    "latency": ({"kind": "latency"}, {"modes": {"a": CELL}, "sweep": {"w16": dict(CELL)}}),
    "probes": ({"kind": "adapter_probes"}, {"cases": [{"name": "a", "status": 200, "ok": True, "top_p": 0.9}]}),
    "kit": ({"kind": "kit_compat"}, {"counts": {"ok": 3}}),
}


def storable(receipt):
    return isinstance(receipt, dict) and "\\ud" not in json.dumps(receipt)


@pytest.mark.parametrize("kind", RECEIPTS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_receipt_is_judged_or_refused_by_name(kind, data):
    suite, sound = RECEIPTS[kind]
    receipt = data.draw(damaged(sound).filter(storable))
    with TemporaryDirectory() as folder:
        run = Run(Path(folder) / "run", {"s": suite}, rule=data.draw(st.sampled_from(["v2", "v3"])))
        run.add("s", old=sound, new=receipt)
        try:
            scores = score_run(run.directory, run.matrix)
        except StoreError as error:
            assert run.directory.manifest.receipts[-1].path in str(error)
        else:
            assert judge(scores)


def test_a_headline_that_no_float_holds(tmp_path):
    suite, sound = RECEIPTS["boxes"]
    run = Run(tmp_path / "run", {"s": suite}).add("s", new=sound | {"mean_expectation_iou": 10**400})
    with pytest.raises(StoreError, match="not in the shape"):
        score_run(run.directory, run.matrix)


def test_a_probability_that_no_float_holds(tmp_path):
    run = Run(tmp_path).add("items", new=answers("+", probabilities={"+": 10**400}))
    with pytest.raises(StoreError, match="not in the shape"):
        score_run(run.directory, run.matrix)
