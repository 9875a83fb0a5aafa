"""A protocol, a check and a suite kind each take one class and one registry entry. docs/architecture.md shows these."""

import json
from pathlib import Path

from dgem_matrix.checks.base import Check, result_of
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.definition.suite import Result, Suite
from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.protocols.base import Protocol, Request
from dgem_matrix.registry import PROTOCOLS, SUITE_KINDS
from dgem_matrix.response import Response
from tests.support.chat import write_lines
from tests.support.command import gates
from tests.support.scripted import scripted


class Generate(Protocol):
    offers = frozenset({"chat"})

    def encode(self, case, target):
        return Request("/generate", {"text": case.state[-1]["content"]})

    def decode(self, case, body, redactor):
        return Response(text=body["generated"])


class MaxWords(Check):
    shape = int

    def grade(self, case, response):
        words = len(response.answer.split())
        yield result_of(f"max_words {self.value}", f"{words} words" if words > self.value else "")


class Seen(Result):
    status: int


class Ping(Suite):
    needs = "chat"
    result_type = Seen
    path: str

    async def record(self, context):
        return {"status": (await context.endpoint.request(self.path)).status}

    def gate(self, scores, name, target, baseline):
        status = scores.results[name, target].status
        return Finding(Verdict.PASS if status == 200 else Verdict.FAIL, f"status {status}")


def serve(request):
    if request.method == "GET":
        return (200 if request.path == "/old/ping" else 404), {}
    return 200, {"generated": "yes" if request.path == "/old/generate" else "well, yes and no"}


def test_one_class_and_one_entry_each(command, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "generate", Generate())
    monkeypatch.setitem(CHECKS, "max_words", MaxWords)
    monkeypatch.setitem(SUITE_KINDS, "ping", Ping)
    write_lines({"input": f"Is {n} so?", "max_words": 2} for n in range(20))
    suites = {"up": {"kind": "ping", "path": "/ping"}, "brief": {"kind": "golden", "file": "cases.jsonl"}}
    Path("m.json").write_text(json.dumps({"version": "m", "tiers": {"T1": list(suites)}, "suites": suites}))
    with scripted(serve) as server:
        call = ("compare", *(f"{server.url}/{side}#protocol=generate" for side in ("old", "new")), "--matrix=m.json")
        assert "in all: 21 requests" in command(*call, "--plan").out
        command(*call, "--out-dir=run")
    assert [gates("run", "new")[name]["verdict"] for name in suites] == ["FAIL", "FAIL"]
    assert "max_words 2" in command("diff", "run").out and "status 404" in command("report", "run").out
    assert json.loads(command("request", "run", "case-1").out) == {"text": "Is 0 so?"}
    assert "max_words" in command("schema", "golden-case").out and '"ping"' in command("schema", "matrix").out
