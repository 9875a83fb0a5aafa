"""The regression matrix on a plain chat model."""

import json
import re

import pytest

from tests.support.command import gates, read_json
from tests.support.scripted import chat_reply, own_matrix, scripted


def chat_model(letter):
    return lambda request: (200, {"data": []} if request.method == "GET" else chat_reply(letter(request.json)))


@pytest.fixture
def pair(command):
    def run(matrix, old, new, *flags):
        with scripted(chat_model(old)) as before, scripted(chat_model(new)) as after:
            targets = [
                f"--target={name}={s.url}#protocol=openai&model=m" for name, s in (("old", before), ("new", after))
            ]
            call = ["run", "--tier=T1", "--matrix", matrix, "--out-dir=run", "--baseline=old", *targets, *flags]
            planned = command(*call, "--plan").out
            command(*call)
        assert f"in all: {len(after.seen):,} requests" in planned
        return {name: gate["verdict"] for name, gate in gates("run", "new").items()}

    return run


def test_labels_alone_gate_an_upgrade(pair, tmp_path):
    matrix = own_matrix(tmp_path, suites=["health", "contract", "items", "latency"])
    verdicts = pair(matrix, lambda body: "A", lambda body: "B", "--latency-n=2")
    assert [verdicts[name] for name in ("health", "contract", "items")] == ["PASS", "INFO", "FAIL"]
    assert list(read_json("run/latency__new__r1.json")["modes"]) == ["q1", "long_q1"]


@pytest.mark.slow
@pytest.mark.sampled
def test_wide_choices_and_several_questions(pair, tmp_path):
    def picks_o42(body):
        found = re.search(r"^([A-Z])\. o42$", body["messages"][1]["content"], re.MULTILINE)
        return found[1] if found else "A"

    matrix = own_matrix(tmp_path, runs=1)
    questions = {"wide": {"type": "choice", "criteria": [f"o{n}" for n in range(60)]}, "so": {"type": "noul"}}
    case = {"id": "c", "state": "text", "questions": questions, "expected": {"wide": "o42", "so": "yes"}}
    (tmp_path / "items.jsonl").write_text(json.dumps(case))
    pair(matrix, picks_o42, picks_o42)
    rows = read_json("run/items__new__r1.json")["cases"]
    assert [(row["accurate"], row["probabilities"]) for row in rows] == [(True, None)] * 2


def test_golden_cases_as_a_suite(pair, command, tmp_path):
    cases = [{"case_id": f"g{n}", "input": f"Order {n}?", "must_include": "14 days"} for n in range(12)]
    (tmp_path / "golden.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    suite = {"kind": "golden", "file": "golden.jsonl", "system": "Be brief.", "accuracy": True}
    (tmp_path / "m.json").write_text(
        json.dumps({"version": "g", "tiers": {"T1": ["h", "g"]}, "suites": {"h": {"kind": "health"}, "g": suite}})
    )
    assert pair("m.json", lambda body: "In 14  DAYS.", lambda body: "Never.")["g"] == "FAIL"
    assert """'Never.' (must_include "14 days")""" in command("diff", "run").out
    assert json.loads(command("request", "run", "g3").out)["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Order 3?"},
    ]


def test_a_golden_answer_is_graded_before_it_is_redacted(pair, tmp_path):
    (tmp_path / "golden.jsonl").write_text(json.dumps({"input": "Loopback?", "must_include": "127.0.0.1"}))
    suite = {"kind": "golden", "file": "golden.jsonl", "accuracy": True}
    (tmp_path / "m.json").write_text(
        json.dumps({"version": "g", "tiers": {"T1": ["h", "g"]}, "suites": {"h": {"kind": "health"}, "g": suite}})
    )
    pair("m.json", lambda body: "It is 127.0.0.1", lambda body: "It is 127.0.0.1")
    (row,) = read_json("run/g__new__r1.json")["cases"]
    assert row["accurate"] and "127.0.0.1" not in row["output"]


def test_a_forgotten_protocol_is_named(command, tmp_path):
    with scripted(lambda request: (200, {"status": "ok"}) if request.path == "/health" else (404, {})) as server:
        result = command("run", "--tier=T1", f"--matrix={own_matrix(tmp_path)}", f"--target=a={server.url}")
    assert result.code == 1 and "add #protocol=systemone or openai" in result.err
