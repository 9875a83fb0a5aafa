import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.dgem.chat import DgemChat
from dgem_matrix.dgem.systemone import SystemOne, read_distribution, read_noul
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.redact import Redactor
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.labels import answer_rows

NOUL = Question("q", "noul", "So?", expected="no")
CHOICE = Question("q", "choice", "Which?", {"b": None, "a": "the a", "c": None}, "a")
SCORE = Question("q", "score", "How much?", ["low", "mid", "high"], "2")


def row(question, answer):
    case = Case("c", "text", (question,))
    reading = SystemOne().decode(case, {"answers": {"q": answer}}, Redactor())
    return answer_rows(Step("s", "t"), case, case, reading)[0]


def test_a_choice_is_scaled_and_measured():
    found = row(CHOICE, {"probabilities": {"a": 3, "b": 1, "other": 9}, "confidence": 0.01})
    assert found["probabilities"] == {"b": 0.25, "a": 0.75, "c": 0}
    assert (found["actual"], found["accurate"], found["confidence"], found["brier"]) == ("a", True, 0.75, 0.125)
    assert found["nll"] == pytest.approx(-math.log(0.75), abs=1e-6)
    assert found["normalized_entropy"] == pytest.approx(0.562335 / math.log(3), abs=1e-6)


def test_ties_go_to_the_earliest_label():
    assert row(NOUL, {"noul": 0.5})["actual"] == "yes"
    assert row(CHOICE, {"probabilities": {"a": 1, "b": 1}})["actual"] == "b"


def test_a_score_is_judged_by_its_likeliest_level():
    found = row(SCORE, {"probabilities": {"0": 0.4, "1": 0.1, "2": 0.5}})
    assert (found["accurate"], found["abs_err_ev"]) == (True, 0.9)


def test_a_label_alone_is_an_answer_without_a_confidence():
    found = row(CHOICE, {"choice": "a"})
    assert (found["accurate"], found["confidence"]) == (True, None)


@pytest.mark.parametrize("answer", [None, {}, {"choice": "z"}, {"probabilities": {"a": math.nan, "b": 0.1}}, "a"])
def test_an_unusable_answer_is_an_error_and_not_a_wrong_answer(answer):
    found = row(CHOICE, answer)
    assert (found["status"], found["refusal"]) == ("bad_answer", "error")
    assert "accurate" not in found


KEYS = st.sampled_from(["probabilities", "noul", "choice", "level", "label", "true", "a", "b", "0", "1"])
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | KEYS


@given(st.sampled_from([NOUL, CHOICE, SCORE]), st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(KEYS, v)))
def test_any_response_gives_a_strict_row(question, answer):
    found = json.loads(jsonio.encode(row(question, answer)))
    assert found["status"] == "bad_answer" or found["actual"] in question.labels
    assert sum((found.get("probabilities") or {"": 1}).values()) == pytest.approx(1, abs=1e-4)


def test_options_keep_their_order_and_target_options_reach_both_routes():
    target = parse_target("a=http://h#layout=schema_first&isolate=all")
    case = Case("c", {"z": "ж<", "a": 1}, (CHOICE,))
    direct = jsonio.encode(target.protocol.encode(case, target).body).decode()
    assert '"criteria":{"b":null,"a":"the a","c":null}' in direct and "ж" in direct
    system, user = (message["content"] for message in DgemChat().encode(case, target).body["messages"])
    assert user == '{"a":1,"z":"ж\\u003c"}'
    for sent in (json.loads(direct), json.loads(system)):
        assert (sent["layout"], sent["isolate"]) == ("schema_first", "all")


def test_what_the_server_states_outranks_its_probabilities():
    assert read_distribution({"choice": "b", "probabilities": {"a": 0.99, "b": 0.01}}, {"a": "a", "b": "b"}) == "b"
    assert read_noul({"label": "no", "noul": 0.99}) == "no"
