"""Going back to a sweep: comparing, regrading, asking part of it again, and resuming."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest

from dgem_matrix.store.ledger import load_ledger
from dgem_matrix.store.location import Location
from tests.support.command import start, stored_bytes
from tests.support.scripted import Stalling, chat_reply
from tests.sweep.support import asked, matrix, says, write_cases


def changes(result):
    lines = result.out.partition("cells changed\n")[2].splitlines()
    return {" ".join(line.split()) for line in lines if line.startswith("  ")}


def test_a_comparison_says_what_moved(sweep, serve):
    def script(request):
        tired = asked(request) == "mood" and Path("old/matrix.csv").exists()
        hot = request.json["model"] == "hot" and asked(request) == "heat"
        return says("bad" if tired or hot or "!" in asked(request) else "good")

    url = serve(script).url
    write_cases("input", "check", "mood", "heat", "same", "gone")
    sweep("--trials", 1, a=f"{url}#model=m", b=f"{url}#model=m", out="old")
    write_cases("mood", "heat", "same", input={"input": "!", "must_include": "good"}, check={"equals": "fine"})
    assert changes(sweep("--trials", 1, "--compare", "old", a=f"{url}#model=m", b=f"{url}#model=hot")) == {
        "input a 1 -> 0 the case moved",
        "input b 1 -> 0 the case and the model moved",
        "check a 1 -> 0 the grader moved",
        "check b 1 -> 0 the grader and the model moved",
        "mood a 1 -> 0 nothing moved: the model's own answers changed",
        "mood b 1 -> 0 the model moved",
        "heat b 1 -> 0 the model moved",
        "only in the earlier sweep: case gone",
    }
    prompted = sweep("--trials", 1, "--compare", "old", "--prompt", "{input}!", a=f"{url}#model=m", out="prompted")
    assert {"same a 1 -> 0 the prompt moved", "only in the earlier sweep: model b, case gone"} < changes(prompted)


def test_another_model_behind_the_same_url_has_moved(sweep, serve):
    server = serve(lambda r: (200, chat_reply("good") | {"model": "v1"}))
    write_cases("x")
    sweep("--trials", 1, a=server, out="old")
    server.script = lambda r: (200, chat_reply("bad") | {"model": "v2"})
    assert changes(sweep("--trials", 1, "--compare", "old", a=server)) == {"x a 1 -> 0 the model moved"}


def test_regrade_only_fragile_and_smoke(sweep, serve, offline_command):
    a, b = serve(lambda r: says("good: 14 days")), serve(lambda r: says("good: fourteen days"))
    write_cases("hello", never={"equals": "no"}, refund={"must_include": "14 days"})
    assert "1 stable case in fast/smoke.jsonl" in sweep("--smoke", "fast/smoke.jsonl", a=a, b=b).out
    assert json.loads(Path("fast/smoke.jsonl").read_text()) == {
        "case_id": "hello",
        "input": "hello",
        "must_include": ["good"],
    }

    a.seen.clear()
    sweep("--only-fragile", "out", a=a, b=b, out="fragile")
    assert list(map(asked, a.posts)) == ["refund"] * 3 and matrix("fragile") == {"refund": "1 0 fragile"}

    before = stored_bytes("out"), len(a.seen), len(b.seen)
    write_cases("hello", never={"equals": "no"}, refund={"must_include": [["14 days", "fourteen days"]]})
    assert changes(sweep("--regrade", "out", "--compare", "out", out="new")) == {"refund b 0 -> 1 the grader moved"}
    assert matrix("new") == {"hello": "1 1 stable", "never": "0 0 blocked", "refund": "1 1 stable"}
    assert (stored_bytes("out"), len(a.seen), len(b.seen)) == before
    assert "has no fragile case" in sweep("--only-fragile", "new", a=a, out=None).err

    write_cases(hello={"input": "hi", "equals": "x"})
    assert "the input of hello changed" in sweep("--regrade", "out", out=None).err
    write_cases("fresh")
    assert "no outputs for fresh" in sweep("--regrade", "out", out=None).err

    reports = {file: file.read_bytes() for file in (Path("out/matrix.csv"), Path("out/report.html"))}
    for file in reports:
        file.unlink()
    assert [offline_command("report", "out", "--fail-on", fail_on).code for fail_on in ("fail", "review")] == [0, 1]
    assert {file: file.read_bytes() for file in reports} == reports
    assert "output: good: fourteen days" in offline_command("diff", "out").out


def test_resume_asks_only_what_is_missing_and_refuses_another_question(sweep, serve):
    server = serve(lambda r: (500, {}) if asked(r) == "y" else says("good"))
    write_cases("x", "y")
    assert sweep(a=server).code == 1
    server.script, server.seen = lambda r: says("good"), []
    assert "already holds a sweep" in sweep(a=server).err
    for flags, place, cause in [
        (["--trials", 2], server, "--trials was 3"),
        (["--system", "Be brief."], server, "system message of a changed"),
        (["--parameter", "seed=1"], server, "the parameters of a changed"),
        ([], f"{server.url}/other", "the URL of a changed"),
    ]:
        result = sweep("--resume", *flags, a=place)
        assert result.code == 2 and cause in result.err
    write_cases("y", x={"equals": "other"})
    assert sweep("--resume", a=server).code == 0
    assert list(map(asked, server.posts)) == ["y"] * 3 and matrix() == {"y": "1 stable", "x": "0 blocked"}


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_after_a_signal_only_the_requests_in_flight_are_repeated(sweep, serve, how):
    stalling = Stalling(lambda request: says("good"), 80)
    server, ids = serve(stalling), [f"c{n}" for n in range(50)]
    write_cases(*ids)
    with start("sweep", "--cases", "cases.jsonl", "--target", f"a={server.url}", "--workers=8") as process:
        assert stalling.halfway.wait(60)
        assert "another run is writing" in sweep("--resume", a=server, out=None).err
        process.send_signal(how)
        said = process.communicate(timeout=30)[1]
    stalling.go_on.set()
    (folder,) = Path("benchmarks/sweeps").iterdir()
    if how == signal.SIGINT:
        assert process.returncode == 130 and f"--out-dir {folder} --resume" in said and "Traceback" not in said
    assert not (folder / "report.html").exists() and server.url.encode() not in stored_bytes(folder) + said.encode()
    assert sweep("--resume", a=server, out=None).code == 0
    counts = Counter(map(asked, server.posts))
    assert min(counts.values()) == 3 and 150 < counts.total() <= 158
    assert matrix(folder) == dict.fromkeys(ids, "1 stable") and not (folder / ".journal").exists()


@pytest.mark.slow
@pytest.mark.sampled
def test_a_sweep_lives_in_a_bucket(sweep, serve, bucket):
    server = serve(lambda r: (404, {}) if asked(r) == "y" and len(server.posts) <= 2 else says("good"))
    write_cases("x", "y")
    assert sweep("--trials", 1, a=server, out=bucket).code == 1
    assert sweep("--trials", 1, "--resume", a=server, out=bucket).code == 0 and len(server.posts) == 3
    assert {"ledger.json", "matrix.csv", "report.html", "cases__a__r1.json"} <= set(Location(bucket).files())
    assert load_ledger(Location(bucket)).ids("stable") == {"x", "y"} and not Path("gs:").exists()
    assert sweep("--regrade", bucket).code == 0 and matrix() == {"x": "1 stable", "y": "1 stable"}


@pytest.mark.parametrize("reply", [chat_reply("good good go", finish="length"), chat_reply(None)])
def test_resume_keeps_an_answer_that_ran_away_or_was_empty(sweep, serve, reply):
    server = serve(lambda request: (200, reply))
    write_cases("x")
    sweep(a=server)
    server.script, server.seen = lambda request: says("good"), []
    assert sweep("--resume", a=server).code == 1 and server.posts == [] and matrix() == {"x": "E incomplete"}
