"""The user's own grader, from `--grader` or a suite."""

import json
import sys
import time
from pathlib import Path

import pytest

from tests.support.chat import adds, chat_server, write_lines
from tests.support.command import read_json
from tests.support.scripted import scripted

GRADERS = """
import asyncio, time

calls, raises = [], set()

def right(case, response):
    calls.append(case.id)
    if case.id in raises:
        raise RuntimeError("no judge at https://judge.test/v1?key=s3cret")
    return response.text == str(int(case.messages[-1]["content"].split()[0]) + 1), "a wrong sum"

async def right_async(case, response):
    await asyncio.sleep(0)
    return right(case, response)

def never(case, response):
    return False

def busy(case, response):
    started = time.monotonic()
    while time.monotonic() < started + 0.3:
        pass
    calls.append((started, time.monotonic()))
    return True

def of_one_argument(response):
    return True
"""


def questions(count=30):
    return write_lines({"id": f"c{n}", "input": f"{n} + 1"} for n in range(count))


def rows(receipt):
    return {row["case"]: row for row in read_json(receipt)["cases"]}


@pytest.fixture(autouse=True)
def module(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("judge.py").write_text(GRADERS)
    yield lambda: sys.modules["judge"]
    sys.modules.pop("judge", None)


@pytest.fixture
def good():
    with scripted(chat_server(lambda request: f"<think>Hm.</think>{adds(request)}")) as server:
        yield server


@pytest.fixture
def bad():
    with scripted(chat_server(lambda request: "no idea")) as server:
        yield server


@pytest.mark.parametrize(
    ("grader", "cause"),
    [
        ("jduge:right", "No module named 'jduge'"),
        ("judge:rihgt", "no attribute 'rihgt'"),
        ("judge:of_one_argument", "too many positional arguments"),
        ("judge:calls", "not a callable"),
        ("judge.py", "MODULE:FUNCTION"),
        ("exits:right", "SystemExit: no key"),
    ],
)
def test_a_bad_grader_is_refused_before_any_request(command, good, grader, cause):
    Path("exits.py").write_text("raise SystemExit('no key')")
    result = command("record", good.url, "--cases", questions(2), "--grader", grader)
    assert (result.code, good.seen) == (2, []) and cause in result.err


def test_a_recording_s_grader_runs_only_if_it_is_named_again(command, module, good, bad):
    call = ("record", good.url, "--cases", questions(), "--trials=1", "--out-dir=monday")
    assert "100.0% right" in command(*call, "--grader=judge:right_async").err
    del sys.modules["judge"]
    refused = command("compare", "monday", bad.url)
    assert (refused.code, bad.seen) == (2, []) and "add --grader judge:right_async" in refused.err
    assert command("compare", "monday", "monday").verdicts == {"new": "PASS"}
    assert command("report", "monday").code == command("request", "monday", "c1").code == 0
    assert "judge" not in sys.modules
    result = command("compare", "monday", bad.url, "--grader=judge:right_async", "--out-dir=run")
    assert result.verdicts == {"new": "FAIL"} and len(module().calls) == 30  # the stored grades stand
    assert rows("run/cases__new__r1.json")["c1"]["checks"] == [["grader", False, "a wrong sum"]]


def test_a_grader_that_raises_gives_no_grade_and_resume_grades_without_asking(command, module, good):
    suite = {"kind": "golden", "file": questions(4), "grader": "judge:right"}
    Path("m.json").write_text(json.dumps({"version": "1", "tiers": {"T1": ["g"]}, "suites": {"g": suite}}))
    call = ("record", good.url, "--matrix=m.json", "--out-dir=run")
    command(*call, "--plan")
    module().raises.add("c1")
    command(*call)
    row = rows("run/g__model__r1.json")["c1"]
    assert "accurate" not in row and row["grader_error"] == "the grader failed: RuntimeError: no judge at <URL>"
    module().raises.clear()
    module().calls.clear()
    assert "100.0% right" in command(*call, "--resume").err
    assert (len(good.posts), module().calls) == (4, ["c1"])


def test_a_sweep_is_graded_and_regraded(command, module, good, bad):
    def classes(folder):
        return {case["class"] for case in read_json(f"{folder}/ledger.json")["cases"]}

    sweep = ("sweep", "--cases", questions(3))
    targets = (f"--target=a={good.url}", f"--target=b={bad.url}", "--trials=1")
    assert "has no checks" in command(*sweep, *targets).err
    assert command(*sweep, *targets, "--grader=judge:right", "--out-dir=first").code == 0
    command(*sweep, "--regrade=first", "--grader=judge:never", "--out-dir=strict")
    module().raises.update({"c0", "c1", "c2"})
    assert command(*sweep, "--regrade=strict", "--grader=judge:right", "--out-dir=raised").code == 1
    module().raises.clear()
    command(*sweep, "--regrade=raised", "--grader=judge:right_async", "--out-dir=mended")
    found = [classes(folder) for folder in ("first", "strict", "raised", "mended")]
    assert found == [{"fragile"}, {"blocked"}, {"incomplete"}, {"fragile"}] and len(good.posts) == 3


@pytest.mark.slow
def test_no_request_is_in_flight_while_a_grader_keeps_the_processor_busy(command, module):
    def slow(request):
        time.sleep(0.03)
        return adds(request)

    with scripted(chat_server(adds)) as old, scripted(chat_server(slow)) as new:
        command("compare", old.url, new.url, "--cases", questions(8), "--grader=judge:busy", "--out-dir=run")
    assert len(module().calls) == len(old.posts + new.posts) == 48
    during = [one for one in old.posts + new.posts if any(start < one.at < end for start, end in module().calls)]
    assert len(during) == 0
