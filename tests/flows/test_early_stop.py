"""`--quick` stops when FAIL is certain."""

import json
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest

from dgem_matrix.scoring.betting import Wager
from dgem_matrix.scoring.paired import Side
from tests.support.chat import adds, chat_server, last_message, sums, write_lines
from tests.support.command import read_json
from tests.support.scripted import scripted


def wrong_on(share):
    return lambda request: "no idea" if Random(last_message(request)).random() < share else adds(request)


@pytest.fixture
def two_suites(command):
    (
        write_lines(sums(200), "a.jsonl"),
        write_lines([{**case, "id": f"b{case['id']}"} for case in sums(400)[200:]], "b.jsonl"),
    )
    suites = {name: {"kind": "golden", "file": f"{name}.jsonl", "runs": 2} for name in "ab"}
    Path("m.json").write_text(json.dumps({"version": "m", "tiers": {"T1": list(suites)}, "suites": suites}))
    return "--matrix=m.json", "--quick", "--out-dir=run", "--workers=4"


def test_it_stops_lists_what_broke_and_can_be_finished(command, two_suites):
    with scripted(chat_server(adds)) as old, scripted(chat_server(wrong_on(0.3))) as new:
        result = command("compare", old.url, new.url, *two_suites)
        assert (result.code, result.verdicts) == (1, {"new": "FAIL"}) and "stopped early" in result.err
        assert max(len(old.posts), len(new.posts)) < 130
        assert {int(last_message(request).split()[0]) // 200 for request in new.posts} == {0, 1}
        summary, listed = read_json("run/summary.json"), command("diff", "run").out
        assert summary["stopped_early"] and not summary["not_compared"]
        assert "BROKEN" in listed and "unanswered" not in listed
        assert "stopped early" in command("compare", "run#target=old", new.url).err

        assert command("compare", old.url, new.url, *two_suites, "--resume").verdicts == {"new": "FAIL"}
        asked = Counter(map(last_message, new.posts))
    assert len(asked) == 400 and all(count == 1 + (Random(text).random() < 0.3) for text, count in asked.items())
    assert not read_json("run/summary.json")["stopped_early"]


def test_a_pass_asks_every_case_and_a_recording_can_stop_a_run(command, two_suites):
    with scripted(chat_server(adds)) as good, scripted(chat_server(wrong_on(1))) as bad:
        command("record", good.url, "--matrix=m.json", "--out-dir=monday")
        good.seen.clear()
        assert command("compare", "monday", good.url, "--quick").verdicts == {"new": "PASS"} and len(good.posts) == 400
        assert command("compare", "monday", bad.url, "--quick").verdicts == {"new": "FAIL"} and len(bad.posts) < 250


def test_a_target_that_dies_holds_nobody_up(command, two_suites):
    with scripted(chat_server(adds)) as old, scripted(chat_server(lambda request: (401, {}))) as new:
        result = command("compare", old.url, new.url, *two_suites)
    assert len(old.posts) == 400 and result.verdicts == {"new": "FAIL"} and "401" in result.err


def test_looking_after_every_block_keeps_the_level():
    random, stops = np.random.default_rng(0), 0
    for _ in range(150):
        wager, right = Wager(0.1, 0), random.random((2, 1, 160)) < 0.7
        sides = [Side.of(np.ones((1, 160), int), one, *np.full((2, 1, 160), np.nan)) for one in right]
        for start in range(0, 160, 16):
            wager.add(
                *(Side(*(values[:, start : start + 16] for values in vars(side).values())) for side in sides),
                np.arange(16),
            )
            if wager.is_certain:
                stops += 1
                break
    assert 0 < stops <= 15
