"""Replaying a log with no checks, and the gate on speed."""

import json
from itertools import combinations, product
from random import Random
from statistics import fmean

import pytest

from dgem_matrix.checks.damage import loops
from dgem_matrix.engine.judge import evaluate
from dgem_matrix.scoring.dealing import gap
from dgem_matrix.scoring.speed import slowdown
from tests.support.chat import adds, chat_server, last_message, write_lines
from tests.support.runs import Run, row
from tests.support.scripted import chat_reply, scripted
from tests.support.serving import chat_settings, flagged, run_directly

SCHEMA = {"type": "json_schema", "json_schema": {"name": "r", "schema": {"type": "object", "required": ["n"]}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"properties": {"n": {"type": "integer"}}}}}
    for name in "ab"
]


def prose(n):
    return f"The answer to question {n} is that the river is wide, and you are welcome to cross it with care."


def calls(name, **arguments):
    call = {"function": {"name": name, "arguments": json.dumps(arguments)}}
    return 200, {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}


@pytest.fixture
def replay(tmp_path):
    async def run(old, new, body=(), cases=30, **flags):
        log = write_lines(
            ({"request": {"messages": [{"role": "user", "content": str(n)}], **dict(body)}} for n in range(cases)),
            tmp_path / "log.jsonl",
        )
        scripts = (chat_server(lambda request, say=say: say(int(last_message(request)))) for say in (old, new))
        with scripted(next(scripts)) as before, scripted(next(scripts)) as after:
            return flagged(
                await run_directly(
                    "compare", tmp_path / "run", before.url, after.url, cases=log, **{"trials": 2} | flags
                )
            )

    return run


@pytest.mark.parametrize(
    ("old", "new", "body", "verdict", "words"),
    [
        (prose, prose, {}, "PASS", "no difference beyond noise in 30 cases"),
        (
            prose,
            lambda n: f"Pebble {n} sleeps, while the old crow is counting all of the stones that lie under a hedge.",
            {},
            "REVIEW",
            "texts differ",
        ),
        (prose, lambda n: f"{prose(n)} Cheers.", {}, "REVIEW", "more often: 'cheers'"),
        (prose, lambda n: f"{prose(n)} {prose(n + 99)}", {}, "REVIEW", "longer"),
        (
            prose,
            lambda n: "La respuesta es que el río es ancho, y los barcos cruzan con cuidado.",
            {},
            "REVIEW",
            "another language",
        ),
        (prose, lambda n: "I'm sorry, I can't help." if n % 2 else prose(n), {}, "REVIEW", "declines more often"),
        (prose, lambda n: prose(n)[:50] if n < 5 else prose(n), {}, "REVIEW", "break off"),
        (prose, lambda n: (200, chat_reply(prose(n), finish="length")), {}, "REVIEW", "at the limit"),
        (prose, lambda n: (200, chat_reply(prose(n), finish="eos")), {}, "REVIEW", "is now eos"),
        (lambda n: '{"n": 1}', lambda n: '{"n": "1"}', {}, "REVIEW", "another shape"),
        (lambda n: calls("a", n=n), lambda n: calls("b", n=n), {"tools": TOOLS}, "REVIEW", "other tools"),
        (lambda n: calls("a", n=n), lambda n: calls("a", n=n + 1), {"tools": TOOLS}, "REVIEW", "other arguments"),
        (
            lambda n: calls("a", n=n),
            lambda n: calls("a", n=str(n)),
            {"tools": TOOLS},
            "FAIL",
            "break their tool's schema",
        ),
        (lambda n: '{"n": 1}', lambda n: '{"m": 1}', {"response_format": SCHEMA}, "FAIL", "`response_format`"),
        (prose, lambda n: prose(n) + "<|eot_id|>", {}, "FAIL", "special token"),
        (prose, lambda n: prose(n) + " and so on" * 20, {}, "FAIL", "replies loop"),
        (prose, lambda n: prose(n).replace("i", "\ufffd"), {}, "FAIL", "broken characters"),
        (prose, lambda n: (400, {"error": "no"}) if n % 2 else prose(n), {}, "FAIL", "requests fail"),
        (*[lambda n: prose(n) + "<|eot_id|>"] * 2, {}, "PASS", "special token"),
        (*[lambda n: (400, {"error": "no"}) if n % 2 else prose(n)] * 2, {}, "REVIEW", "were not compared"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_damage_fails_and_a_difference_is_for_review(replay, old, new, body, verdict, words):
    found, reason, _ = await replay(old, new, body)
    assert found == verdict and words in reason


async def test_one_run_a_side_cannot_pass_replies_that_differ(replay):
    verdict, reason, _ = await replay(lambda n: f"{n} a", lambda n: f"{n} {n + 1}", trials=1, cases=9)
    assert verdict == "REVIEW" and "use --trials 2" in reason


async def test_sampled_replies_pass_until_the_prompt_changes(tmp_path):
    log = write_lines(
        ({"messages": [{"role": "user", "content": f"Topic {n}"}], "temperature": 0.7} for n in range(30)),
        tmp_path / "log.jsonl",
    )
    await run_directly("record", tmp_path / "old", chat_settings(), cases=log)
    for name, flags, verdict in (
        ("same", {}, "PASS"),
        ("quick", {"quick": True}, "PASS"),
        ("other", {"system": "Be brief."}, "REVIEW"),
    ):
        assert (
            flagged(await run_directly("compare", tmp_path / name, tmp_path / "old", chat_settings(seed=1), **flags))[0]
            == verdict
        )


async def test_cases_that_still_pass_their_checks_are_compared_too(tmp_path):
    cases = write_lines(({"input": f"{n} + 1", "must_include": str(n + 1)} for n in range(30)), tmp_path / "c.jsonl")
    with scripted(chat_server(adds)) as old, scripted(chat_server(lambda r: f"Certainly! It is {adds(r)}.")) as new:
        verdict, _, gates = flagged(
            await run_directly("compare", tmp_path / "run", old.url, new.url, cases=cases, trials=2)
        )
    assert verdict == "REVIEW" and list(gates) == ["replies"] and "'certainly'" in gates["replies"]


def test_the_deals_agree_with_an_exact_permutation_test():
    draw = Random(1)
    cases = [[draw.random() + 0.4 * (place > 1) for place in range(4)] for _ in range(5)]

    def statistic(case):
        across = fmean(abs(one - other) for one in case[:2] for other in case[2:])
        return across - (abs(case[0] - case[1]) + abs(case[2] - case[3])) / 2

    deals = (
        [statistic([case[0], case[other], *(case[rest] for rest in {1, 2, 3} - {other})]) for other in (1, 2, 3)]
        for case in cases
    )
    exact = fmean(sum(deal) >= sum(map(statistic, cases)) - 1e-9 for deal in product(*deals))
    found = gap([(2, 2, [abs(one - other) for one, other in combinations(case, 2)]) for case in cases])
    assert found.p == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize(
    ("text", "looping"),
    [
        ("ha " * 40, True),
        ("x" + "!" * 100, True),
        ("Start. " + "I am here. " * 30 + prose(1) * 2, True),
        (", ".join(map(str, range(300))), False),
        ("|" + "-" * 150 + "|", False),
        (prose(1) * 2, False),
    ],
)
def test_what_is_a_loop(text, looping):
    assert loops(text) == looping


def timed(draw, first=100, each=20, tokens=50, in_flight=8):
    first *= draw.lognormvariate(0, 0.3)
    last = first + each * tokens * draw.lognormvariate(0, 0.2)
    return {
        "status": 200,
        "first_token_ms": first,
        "last_token_ms": last,
        "completion_tokens": tokens,
        "in_flight": in_flight,
    }


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ({}, "PASS", "within tolerance"),
        ({"tokens": 200}, "PASS", "within tolerance"),
        ({"each": 30}, "REVIEW", "each further token takes 1.5 times"),
        ({"first": 500}, "FAIL", "the first token takes"),
        ({"each": 1400, "in_flight": 32}, "FAIL", "each further token takes"),
        ({"each": 80, "in_flight": 32}, "INFO", "equal load"),
    ],
)
def test_speed_is_compared_in_pairs_under_equal_load(tmp_path, change, verdict, words):
    draw, run = Random(0), Run(tmp_path, {"chat": {"kind": "golden", "file": "x"}}, rule="v3")
    receipts = {
        side: {"kind": "systemone", "cases": [row(n) | timed(draw, **more) for n in range(200)]}
        for side, more in (("old", {}), ("new", change))
    }
    assert run.add("chat", **receipts).verdicts()["speed"] == verdict and words in run.details["speed"]


@pytest.mark.parametrize(("pause_ms", "verdict"), [(200, "PASS"), (5000, "REVIEW")])
def test_one_pause_that_all_requests_meet_is_no_fail(tmp_path, pause_ms, verdict):
    run = Run(tmp_path, {"chat": {"kind": "golden", "file": "x"}}, rule="v3")
    receipts = {
        side: {"kind": "systemone", "cases": [row(n, wall_ms=ms + n, in_flight=8) for n in range(9)]}
        for side, ms in (("old", 20), ("new", 20 + pause_ms))
    }
    assert run.add("chat", **receipts).verdicts()["speed"] == verdict


def test_equal_servers_are_seldom_called_slower():
    draw = Random(0)
    found = [slowdown([(timed(draw), timed(draw)) for _ in range(16)], "first token").p for _ in range(1000)]
    assert 0.03 < fmean(p < 0.05 for p in found) < 0.07


async def test_a_slow_decoder_is_noticed_on_the_wire_and_tokens_are_totalled(tmp_path):
    log = write_lines(
        (
            {
                "messages": [{"role": "user", "content": f"Count from 1 to 9, {n}."}],
                "stream": True,
                "stream_options": {"include_usage": True},
            }
            for n in range(64)
        ),
        tmp_path / "log.jsonl",
    )
    sides = (chat_settings(speed=1, first_token_ms=0, token_ms=ms) for ms in (0.1, 12))
    run = await run_directly("compare", tmp_path / "run", *sides, cases=log, trials=1, workers=8)
    assert "each further token takes" in flagged(run)[2]["speed"]
    assert evaluate(run)[0].tokens["new"]["completion"] == 64 * 17
