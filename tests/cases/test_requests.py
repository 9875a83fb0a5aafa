"""Request bodies as cases, and logs of them."""

import json

import pytest

from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.reading import Reading
from dgem_matrix.checks.registry import check_keys
from dgem_matrix.errors import InputError

CALL = {"id": "c", "type": "function", "function": {"name": "tide", "arguments": '{"port": 7}'}}
TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "When is high tide?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "noon"},
]
BODY = {
    "tools": [{"type": "function", "function": {"name": "tide", "parameters": {"maxProperties": 1}}}],
    "temperature": 0.0,
    "seed": 7,
    "stop": ["7"],
    "stream": True,
    "metadata": {"team": "a"},
    "vendor_option": {"on": False, "level": None},
}


@pytest.fixture
def read(tmp_path):
    def read(lines, suffix="jsonl", **how):
        """The cases, and what the reader said."""
        path, reading = tmp_path / f"r.{suffix}", Reading(**how)
        path.write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines))
        return read_golden(path, reading), "\n".join(reading.said)

    return read


def requests(count):
    return [{"model": "m", "messages": [{"role": "user", "content": f"q{number}"}]} for number in range(count)]


def ids(cases):
    return {case.id for case in cases}


@pytest.mark.parametrize("suffix", ["jsonl", "yaml"])
@pytest.mark.parametrize("checks", [{}, {"must_include": ["noon"]}])
@pytest.mark.parametrize("is_batch", [False, True])
def test_a_request_keeps_its_keys_and_types(read, suffix, checks, is_batch):
    request = {"model": "m", "messages": TURNS} | BODY
    batch_line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": request}
    (case,), _ = read([(batch_line if is_batch else request | {"id": "a", "notes": "x"}) | checks], suffix)
    assert (case.id, case.state, check_keys(case.checks)) == ("a", TURNS, checks)
    assert json.dumps(case.body) == json.dumps(BODY)


def test_request_keys_beside_an_input(read):
    (case,), _ = read([{"input": TURNS, "tools": BODY["tools"], "equals": "a"}])
    assert (case.state, case.body) == (TURNS, {"tools": BODY["tools"]})
    (case,), _ = read(["input,equals,seed,stream,tool_choice", "a,b,7,TRUE,auto"], "csv")
    assert json.dumps(case.body) == '{"seed": 7, "stream": true, "tool_choice": "auto"}'


@pytest.mark.parametrize("key", ["must_inclde", "tool_call", "critcal"])
def test_a_slip_for_one_of_our_keys_is_not_sent(read, key):
    with pytest.raises(InputError, match=rf"r\.jsonl:3: unknown key '{key}' \(did you mean"):
        read([*requests(2), {"messages": TURNS, key: "a"}])


@pytest.mark.parametrize(("more", "turns"), [({}, 1), ({"model": "m"}, 2), ({"continue_final_message": True}, 2)])
def test_a_last_assistant_turn_is_dropped_only_from_a_fine_tuning_example(read, more, turns):
    messages = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One"}]
    (case,), _ = read([{"messages": messages} | more])
    assert (case.state, case.checks) == (messages[:turns], ())


def test_a_log_gives_the_same_300_distinct_requests_in_any_order(read):
    cases, said = read(requests(500) * 2)
    assert len({case.state[0]["content"] for case in cases}) == len(cases) == 300
    assert "1,000 requests with no checks; replaying a seeded sample of 300 of 500 distinct" in said
    assert ids(read(requests(500)[::-1])[0]) == ids(cases)
    assert ids(read(requests(500), sample=10)[0]) < ids(cases)


@pytest.mark.parametrize("sample", ["all", 400, 401])
def test_a_sample_that_holds_every_request(read, sample):
    cases, said = read(requests(400) * 2, sample=sample)
    assert len(cases) == 400
    assert "replaying all 400 distinct requests" in said


@pytest.mark.parametrize("sample", [1, "all"])
def test_bad_lines_are_counted_and_named(read, sample):
    bad = ['{"messages": [{"ro', {"target": "server", "level": "info"}, {"messages": [{"role": "robot"}]}]
    _, said = read([*requests(20), "", "# restarted", *bad], sample=sample)
    assert "20 requests" in said
    assert "3 lines left out: 23 (cut short, or not JSON), 24 (no chat request), 25 (message 1 needs a `role`" in said


def test_a_log_is_refused_only_if_most_lines_are_bad(read):
    assert len(read([*requests(6), *["oops"] * 6])[0]) == 6
    with pytest.raises(InputError, match=r"7 of 13 lines cannot be replayed: line 7 \(.* 11 \(.*\), …$"):
        read([*requests(6), *["oops"] * 7])


def test_a_file_with_checks_is_neither_sampled_nor_forgiven(read):
    golden = [request | {"equals": "a"} for request in requests(301)]
    assert len(read(golden)[0]) == 301
    with pytest.raises(InputError, match=r"r\.jsonl:302: not valid JSON"):
        read([*golden, "oops"])


def test_a_list_of_requests_is_no_damaged_log(read):
    assert len(read(["[", ",\n".join(map(json.dumps, requests(3))), "]"])[0]) == 3
