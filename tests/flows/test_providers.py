"""Healthy models behind their providers' habits PASS, and a spent quota or a cache is named."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.client.providers import KEY, error, hosted, litellm, place, plain, providers, stamped
from tests.support.chat import sums, write_lines
from tests.support.command import gates, read_json
from tests.support.scripted import chat_reply, own_matrix, scripted


@pytest.fixture
def run_on(command, monkeypatch):
    """Runs with `plain` as the baseline. Returns the result, and the servers by name."""
    monkeypatch.setenv("MOCK_KEY", KEY)

    def run(scripts, *flags):
        with ExitStack() as stack:
            servers = {name: stack.enter_context(scripted(script)) for name, script in scripts.items()}
            targets = [f"--target={name}={place(name, server)}&protocol=openai" for name, server in servers.items()]
            return command("run", "--baseline=plain", "--out-dir=run", *targets, *flags), servers

    return run


@pytest.mark.slow
def test_every_healthy_provider_passes(run_on, tmp_path):
    matrix = own_matrix(tmp_path, cases=30, suites=["health", "items", "chats", "latency"], rule="v3")
    defined = read_json(matrix)
    defined["suites"]["chats"] = {"kind": "golden", "file": write_lines(sums()), "runs": 2}
    matrix.write_text(json.dumps(defined))
    result, servers = run_on(providers(), "--tier=T1", "--matrix", matrix, "--latency-n=3")
    for name in servers.keys() - {"plain"}:
        flagged = [gate for gate in gates("run", name).values() if gate["verdict"] in ("REVIEW", "FAIL")]
        assert [gate for gate in flagged if gate["gate"] != "latency"] == []  # a busy machine may time anything
        timings = read_json(f"run/latency__{name}__r1.json")
        assert {cell["errors"] for part in ("modes", "sweep") for cell in timings[part].values()} == {0}
    assert "more than 5 top_logprobs" in Path("run/report.md").read_text() and len(result.verdicts) == len(servers) - 1


def test_one_run_tells_healthy_providers_from_a_spent_quota_and_a_cached_broken_model(run_on):
    is_broken = False
    cache = litellm(lambda body: (200, stamped(chat_reply("?"))) if is_broken else plain(body))
    for case in sums():
        cache({"model": "m", "messages": [{"role": "user", "content": case["input"]}]})
    is_broken = True
    healthy = {name: providers()[name] for name in ("plain", "azure", "anthropic")}
    spent = hosted(lambda body: error(429, "You exceeded your current quota", code="insufficient_quota"))
    result, servers = run_on(
        healthy | {"spent": spent, "cached": hosted(cache)}, "--cases", write_lines(sums()), "--trials=1"
    )
    assert result.verdicts == {"azure": "PASS", "anthropic": "PASS", "spent": "FAIL", "cached": "FAIL"}
    assert "HTTP 429: You exceeded your current quota" in result.err and len(servers["spent"].posts) <= 8
    assert {row["output"] for row in read_json("run/cases__cached__r1.json")["cases"]} == {"?"}
