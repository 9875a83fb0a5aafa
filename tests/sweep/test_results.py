"""From answers to cells, classes and exit codes."""

import itertools
import json
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.command import read_json
from tests.support.scripted import chat_reply
from tests.sweep.support import asked, cases_in, matrix, says, trials, write_cases


def test_flaky_is_told_from_split_and_disagreements_come_first(sweep, serve):
    turns = itertools.cycle(["good", "bad", "good"])
    a = serve(lambda r: says(next(turns) if asked(r) == "flaky" else "bad" if asked(r) == "blocked" else "good"))
    b = serve(lambda r: says("something else" if asked(r) in ("split", "blocked") else "Good"))
    write_cases("stable", "blocked", "flaky", "split")
    result = sweep(a=f"{a.url}#model=same", b=f"{b.url}#model=same")

    assert result.code == 0
    assert Path("out/matrix.csv").read_text() == (
        "case_id,a,b,class\nstable,1,1,stable\nblocked,0,0,blocked\nflaky,0,1,fragile\nsplit,1,0,fragile\n"
    )
    for server in (a, b):  # one model name at two URLs is two models, and every trial is a call
        assert Counter(map(asked, server.posts)) == dict.fromkeys(matrix(), 3)
        assert {(r.path, r.json["model"]) for r in server.posts} == {("/v1/chat/completions", "same")}
    cases = cases_in()
    assert [(cases[id]["flaky"], cases[id]["split"]) for id in ("flaky", "split")] == [(["a"], False), ([], True)]
    assert sorted((one["output"], one["passed"]) for one in trials("flaky")) == [("bad", False), *[("good", True)] * 2]
    assert cases["split"]["checks"] == ['must_include: ["good"]']
    assert len({case["case_fingerprint"] for case in cases.values()}) == 4
    assert len({case["grader_fingerprint"] for case in cases.values()}) == 1
    shown = [
        "fragile (2): inspect the outputs",
        "flaky: a\n    a failed 1 of 3",
        'split\n    b failed 3 of 3\n      check:  must_include "good" (no match)\n      output: something else',
        "blocked (1): fix the case, then the grader, then the prompt",
        "stable (1): keep as smoke cases",
        "4 cases: 2 fragile, 1 blocked, 0 incomplete, 1 stable",
    ]
    places = [result.out.index(text) for text in shown]
    assert places == sorted(places)
    assert {"ledger.json", "matrix.csv", "report.html", "junit.xml"} <= {file.name for file in Path("out").iterdir()}
    assert "something else" in Path("out/report.html").read_text()


def test_fail_on_names_the_mildest_class_that_fails(sweep, serve):
    write_cases("x")
    sweep("--trials", 1, a=serve(lambda r: says("good one")), b=serve(lambda r: says("bad one")))
    expected = {"one": (0, 0, 0), "good": (0, 0, 1), "neither": (0, 1, 1)}  # stable, fragile, blocked
    for needle, codes in expected.items():
        write_cases(x={"must_include": needle})
        flags = [], ["--fail-on", "blocked"], ["--fail-on", "fragile"]
        assert tuple(sweep("--regrade", "out", *flag, out=None).code for flag in flags) == codes


def test_what_cannot_be_graded_is_never_a_pass_or_a_wrong_answer(sweep, serve):
    answers = {
        "null": (says(None), "the answer has no content"),
        "blank": (says(" \n"), "the answer has no content"),
        "no-choices": ((200, {"choices": []}), "the answer has no content"),
        "error-200": ((200, {"error": {"message": "upstream is down"}}), "upstream is down"),
        "cut": ((200, chat_reply("fine so f", finish="length")), "the answer was cut off by its length limit"),
        "too-long": ((400, {"error": "exceeds the available context size"}), "HTTP 400: exceeds the available"),
        "html": ((200, b"<html>"), "not JSON"),
        "crash": ((500, b""), "HTTP 500"),
        "whole": (says("fine"), None),
    }
    write_cases(**{id: {"must_not_include": "bad"} for id in answers})
    result = sweep("--trials", 1, a=serve(lambda r: answers[asked(r)][0]), b=serve(lambda r: says("bad")))

    assert result.code == 1
    assert matrix() == dict.fromkeys(answers, "E 0 incomplete") | {"whole": "1 0 fragile"}
    for id, (_, error) in list(answers.items())[:-1]:
        (trial,) = trials(id)
        assert trial["error"].startswith(error) and trial["passed"] is None and error in result.out
    assert [trials(id)[0]["refusal"] for id in ("cut", "too-long", "null")] == ["truncated", "context", "error"]
    assert trials("crash")[0]["error"] == "HTTP 500" and "output: fine so f" in result.out


def test_json_answers(sweep, serve):
    answers = {
        '["total"]': "0 blocked",
        '"total"': "0 blocked",
        "7": "0 blocked",
        "null": "0 blocked",
        '{"total": 0}': "1 stable",
        '```json\n{"total": 0}\n```': "1 stable",
    }
    write_cases(**{f"c{n}": {"input": text, "json_fields": ["total"]} for n, text in enumerate(answers)})
    assert sweep("--trials", 1, a=serve(lambda r: says(asked(r)))).code == 0
    assert list(matrix().values()) == list(answers.values())
    assert trials("c0")[0]["checks"][0]["detail"] == "JSON, but not an object"


def test_odd_text_stays_text(sweep, serve):
    raw = json.dumps(chat_reply("good XX")).encode()
    answers = {
        "surrogate": (200, raw.replace(b"XX", rb"\ud83d")),
        "bytes": (200, raw.replace(b"XX", b"\xff\xfe")),
        "escape": says("\x1b[2Jbad\x00"),
    }
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)"]
    write_cases(*answers, *formulas, 'a,"b"', "007")
    result = sweep("--trials", 1, a=serve(lambda r: answers.get(asked(r), says("=cmd()<script>x</script>"))))

    assert result.code == 0
    assert list(matrix()) == [*answers, *(f"'{id}" for id in formulas), 'a,"b"', "007"]
    assert matrix()["surrogate"] == matrix()["bytes"] == "1 stable"
    assert "=cmd" not in Path("out/matrix.csv").read_text() and trials("=1+1")[0]["output"].startswith("=cmd()")
    assert r"\x1b[2Jbad\x00" in result.out and "\x1b" not in result.out
    assert "<script>x" not in Path("out/report.html").read_text()


def test_a_429_is_waited_out(sweep, serve):
    server = serve(lambda r: (429, {}, {"retry-after": "0.4"}) if len(server.posts) == 1 else says("good"))
    write_cases("x")
    assert sweep("--trials", 1, a=server).code == 0
    first, second = server.posts
    assert second.at - first.at >= 0.4 and matrix() == {"x": "1 stable"}


@pytest.mark.slow
@pytest.mark.sampled
def test_an_endless_429_ends_and_spares_the_other_models(sweep, serve, monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_BACKOFF", "0.001")
    busy, ids = serve(lambda r: (429, {"error": "slow down"})), [f"c{n}" for n in range(100)]
    write_cases(*ids)
    result = sweep(a=busy, b=serve(lambda r: says("good")))
    assert result.code == 1 and matrix() == dict.fromkeys(ids, "E 1 incomplete")
    assert all(
        "HTTP 429: slow down" in one["error"] for case in cases_in().values() for one in case["cells"]["a"]["trials"]
    )
    assert len(busy.posts) < 100 * 3 * 2  # far from 8 attempts for every trial


def test_workers_bound_each_model_over_all_trials(sweep, serve):
    flying, most = set(), Counter()

    def script(request):
        flying.add(request.port)
        most[len(flying)] += 1
        time.sleep(0.02)
        flying.remove(request.port)
        return says("good")

    write_cases(*"abcdefgh")
    assert sweep("--workers", 2, a=serve(script)).code == 0
    assert max(most) == 2 and read_json("out/ledger.json")["trials"] == 3
