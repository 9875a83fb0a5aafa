"""The request that the user's app sends is the one that is gated, and its secrets stay secret."""

import json
import os
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.chat import adds, chat_server, last_message, sums, write_lines
from tests.support.command import gates, read_json, start, stored_bytes
from tests.support.scripted import DONE, Stalling, event, scripted

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": '{"id": 7}'}}
BODY = {
    "messages": [
        {"role": "developer", "content": " Be brief. {input} "},
        {"role": "user", "name": "ann", "content": [{"type": "text", "text": "ж😀", "cache_control": {"ttl": 5}}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_1", "content": "7"},
    ],
    "tools": TOOLS,
    "response_format": {"type": "json_schema", "json_schema": {"name": "r", "strict": True, "schema": SCHEMA}},
    "temperature": 1.0,
    "top_p": 1,
    "seed": 2**63,
    "stop": None,
    "stream": False,
    "user": "007",
    "logit_bias": {"50256": -100},
    "metadata": {"team": "no"},
    "Vendor-Option": {"b": [1, 1.0, "1", True, None, 1e-7], "a": {}},
}


def typed(body):
    """Text that tells 1 from 1.0 and true."""
    return json.dumps(body, sort_keys=True)


def test_the_body_at_the_server_is_the_case_s_key_for_key_and_type_for_type(command):
    plain = {"id": "plain", "subset": "s", "notes": "ours", "must_include": "ok", "model": "theirs"} | BODY
    batch = {"custom_id": "batch", "method": "POST", "url": "/v1/chat/completions", "body": BODY | {"model": "theirs"}}
    with scripted(chat_server(lambda request: "ok")) as server:
        result = command("record", server.url, "--cases", write_lines([plain, batch]), "--trials=1", "--out-dir=run")
    assert result.code == 0, result.err
    wanted = typed(BODY | {"model": "m"})
    assert [typed(request.json) for request in server.posts] == [wanted] * 2
    assert [list(request.json["Vendor-Option"]) for request in server.posts] == [["b", "a"]] * 2  # as a schema needs
    assert typed(json.loads(command("request", "run", "batch").out)) == wanted


def test_parameters_apply_in_the_order_suite_case_target_flag(command):
    write_lines([{"messages": [{"role": "user", "content": "Hi"}], "equals": "ok", "b": "case", "c": "case", "d": 0}])
    suite = {"kind": "golden", "file": "cases.jsonl", "parameters": dict.fromkeys("abcd", "suite")}
    Path("m.json").write_text(json.dumps({"version": "1", "tiers": {"T1": ["g"]}, "suites": {"g": suite}}))
    with scripted(chat_server(lambda request: "ok")) as server:
        Path("models.yaml").write_text(f"models:\n  a:\n    url: {server.url}\n    parameters: {{c: 1.0, d: 1}}\n")
        command("record", "a", "--config=models.yaml", "--matrix=m.json", "--parameter=d=true")
    sent = {"a": "suite", "b": "case", "c": 1.0, "d": True, "messages": [{"role": "user", "content": "Hi"}]}
    assert {typed(request.json) for request in server.posts} == {typed(sent | {"model": "m"})}


def refunds(count=30):
    def case(n):
        wanted = [{"name": "refund", "arguments": {"id": n}}]
        return {"id": f"c{n}", "input": f"Refund {n}", "tools": TOOLS, "stream": n % 2 == 1, "tool_calls": wanted}

    return list(map(case, range(count)))


def calls_refund(spell):
    def answer(request):
        arguments = json.dumps({"id": spell(int(last_message(request).split()[-1]))})
        call = {"index": 0, "function": {"name": "refund", "arguments": arguments}}
        if request.json["stream"]:
            return 200, iter([event({"tool_calls": [call]}), event(finish="tool_calls"), DONE])
        return 200, {"choices": [{"message": {"content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}]}

    return chat_server(answer)


def test_tool_calls_from_a_recording_to_the_one_critical_case_that_broke(command):
    cases = refunds()
    cases[7]["critical"] = True
    with scripted(calls_refund(lambda n: n)) as server:
        assert command("record", server.url, "--cases", write_lines(cases), "--out-dir=monday", "--trials=2").code == 0
        server.script = calls_refund(lambda n: str(n) if n == 7 else n)
        result = command("compare", "monday", server.url, "--out-dir=run")
    assert (result.code, result.verdicts) == (1, {"new": "FAIL"})
    assert [gate["detail"] for gate in gates("run", "new").values() if gate["verdict"] == "FAIL"] == [
        "1 critical case broke: c7"
    ]
    shown = command("diff", "run").out
    assert 'refund({"id": 7})' in shown and 'refund({"id": "7"})' in shown
    assert json.loads(command("request", "run", "c7").out) in [request.json for request in server.posts]


@pytest.mark.slow
def test_tool_calls_through_a_reference_and_a_sweep(command):
    cases = write_lines(refunds())
    with scripted(calls_refund(lambda n: n)) as good, scripted(calls_refund(str)) as bad:
        command("record", good.url, "--cases", cases, "--out-dir=monday")
        assert command("reference", "monday", "--out=pinned.json").code == 0
        targets = [f"--target={name}={server.url}#protocol=openai" for name, server in (("good", good), ("bad", bad))]
        result = command("run", "--cases", cases, "--reference=pinned.json", *targets)
        assert result.verdicts == {"good": "PASS", "bad": "FAIL"}
        assert command("sweep", "--cases", cases, *targets, "--trials=1", "--out-dir=swept").code == 0
    assert {case["class"] for case in read_json("swept/ledger.json")["cases"]} == {"fragile"}
    write_lines([case | {"tool_calls": []} for case in refunds()])
    command("sweep", "--cases", cases, "--regrade=swept", "--out-dir=again")
    assert {case["class"] for case in read_json("again/ledger.json")["cases"]} == {"blocked"}


SECRETS = {"KEY": "k3y-of-the-gateway", "TEAM": "t3am-s3cret-9", "PROXY": "Bearer pr0xy9"}
IN_QUERY = "qu3ry%2Bs3cr3t"


@pytest.fixture
def secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


def test_secrets_in_headers_and_queries_are_sent_and_never_kept(command, secrets):
    def echoes(request):
        echo = f"{request.path} {dict(request.headers)} qu3ry+s3cr3t token pr0xy9"
        call = {"function": {"name": "f", "arguments": echo}}
        message = {"content": echo, "reasoning": echo, "tool_calls": [call]}
        return {
            "0 + 1": (400, {"error": {"message": echo}}),
            "1 + 1": (200, iter([event(error={"code": 400, "message": echo})])),
        }.get(last_message(request), (200, {"model": echo, "choices": [{"message": message}]}))

    with scripted(chat_server(echoes)) as server:
        target = {"url": f"{server.url}?sig={IN_QUERY}", "key_env": "KEY", "key_header": "api-key"}
        headers = {"X-Team": "team=${TEAM}", "X-Proxy": "PROXY"}
        config = Path("../models.json").resolve()
        config.write_text(json.dumps({"headers": headers, "models": {"a": target, "b": target}}))
        call = ("compare", "a", "b", "--config", config, "--cases", write_lines(sums(4)), "--trials=1", "--out-dir=run")
        results = [command(*call, "--plan"), command(*call, "--log-json"), command("diff", "run")]
    for request in server.seen:
        sent = [request.headers[name] for name in ("api-key", "x-team", "x-proxy", "authorization")]
        assert sent == [SECRETS["KEY"], f"team={SECRETS['TEAM']}", SECRETS["PROXY"], None]
        assert request.path.endswith(f"?sig={IN_QUERY}")
    kept = stored_bytes(".", os.environ["PREFECT_HOME"], os.environ["DGEM_MATRIX_CACHE"])
    kept += "".join(result.out + result.err for result in results).encode()
    assert b"sig=<TOKEN>" in kept and b"dgem-matrix T1" in kept  # so the echoes and Prefect's database were searched
    assert [secret for secret in (SECRETS["KEY"], SECRETS["TEAM"], "pr0xy9", "qu3ry") if secret.encode() in kept] == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"headers": {"X-Team": "UNSET"}}, "header X-Team takes the name of an environment variable"),
        ({"headers": {"X-Team": "Bearer pasted-s3cret"}}, "header X-Team takes the name of an environment variable"),
        ({"headers": {"X-Team": "pasted-s3cret\n${TEAM}"}}, "header X-Team takes the name of an environment variable"),
        ({"headers": {"X-Team: pasted-s3cret": "TEAM"}}, "a header's name takes letters"),
        ({"headers": {"Host": "TEAM"}}, "is not HTTP's own"),
        ({"key_header": "api-key"}, "add key_env=VARIABLE"),
        ({"prompt": "Add one."}, "has no {input}"),
        ({"prompt": "{inptu}"}, "has no {input}"),
        ({"prompt": [{"role": "usr", "content": "{input}"}]}, "models.a.prompt"),
    ],
)
def test_a_bad_header_or_template_is_refused_before_any_request(command, secrets, keys, cause):
    with scripted(chat_server(adds)) as server:
        Path("models.json").write_text(json.dumps({"models": {"a": {"url": server.url} | keys}}))
        result = command("record", "a", "--config=models.json", "--cases", write_lines(sums(2)))
    assert (result.code, server.seen) == (2, []) and cause in result.err and "pasted-s3cret" not in result.err


@pytest.mark.parametrize("place", ["gateway:8000?key=pasted-s3cret", "gateway.test/v1?key=pasted-s3cret"])
def test_an_address_without_its_scheme_is_not_repeated(offline_command, place):
    result = offline_command("compare", place, place, "--plan")
    assert result.code == 2 and "should look like" in result.err and "pasted-s3cret" not in result.err


def streams(request):
    return 200, iter([event({"content": adds(request)}), event(finish="stop"), DONE])


@pytest.mark.slow
def test_resume_asks_again_only_the_streams_that_stalled_or_were_cut(command):
    go_on = threading.Event()

    def stalls():
        yield event({"content": "4"})
        go_on.wait(60)

    def faulty(request):
        faults = {"3 + 1": stalls(), "5 + 1": iter([event({"content": "6"})])}
        return (200, faults[last_message(request)]) if last_message(request) in faults else streams(request)

    with scripted(chat_server(faulty)) as server:
        call = ("record", server.url, "--cases", write_lines(sums()), "--parameter=stream=true", "--trials=1")
        assert command(*call, "--out-dir=run", "--timeout=1").code == 1
        go_on.set()
        errors = {row.get("error") for row in read_json("run/cases__model__r1.json")["cases"]}
        assert errors == {None, "no answer within 1 s", "the stream ended early"}
        server.script, server.seen = chat_server(streams), []
        assert command(*call, "--out-dir=run", "--resume").code == 0
    assert sorted(map(last_message, server.posts)) == ["3 + 1", "5 + 1"]


@pytest.mark.slow
def test_after_kill_only_the_streams_in_flight_are_repeated(command):
    stalling = Stalling(lambda request: event(finish="stop"), 40)

    def pieces(request):
        yield event({"content": adds(request)})
        yield stalling(request)

    with scripted(chat_server(lambda request: (200, pieces(request)))) as server:
        call = ("record", server.url, "--cases", write_lines(sums()), "--parameter=stream=true", "--out-dir=run")
        with start(*call) as process:
            assert stalling.halfway.wait(60)
            process.kill()
        stalling.go_on.set()
        assert "100.0% right" in command(*call, "--resume").err
    asked = Counter(map(last_message, server.posts))
    assert min(asked.values()) == 3 and 90 < asked.total() <= 98
