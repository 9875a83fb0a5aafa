"""Nothing paid for is lost."""

from collections import Counter
from pathlib import Path

import pytest

from tests.support.command import read_json, start
from tests.support.scripted import HEALTHY, Stalling, own_matrix, says_yes, scripted


@pytest.mark.slow
@pytest.mark.sampled
def test_after_kill_only_the_requests_in_flight_are_repeated(command, tmp_path):
    stalling = Stalling(says_yes, 300)
    with scripted(stalling) as server:
        call = ["run", "--tier", "T1", "--matrix", own_matrix(tmp_path, cases=200), "--target", f"a={server.url}"]
        with start(*call) as process:
            assert stalling.halfway.wait(60)
            assert "another run is writing" in command(*call, "--resume").err
            process.kill()
        stalling.go_on.set()
        (started,) = Path("benchmarks/runs").iterdir()
        yesterday = started.rename(started.with_name("20200101-t1"))
        assert command(*call, "--resume").code == 0
    asked = Counter(request.json["state"]["n"] for request in server.posts)
    assert min(asked.values()) == 2 and 400 < asked.total() <= 408
    assert [run["n"] for run in read_json(yesterday / "summary.json")["suites"]["items"]["a"]["runs"]] == [200, 200]
    assert not (yesterday / ".journal").exists()


@pytest.fixture
def interrupted(command, tmp_path):
    """A run whose target stopped taking our key after 30 answers, and takes it again."""
    with scripted(lambda request: (401, {}) if len(server.posts) > 30 else says_yes(request)) as server:

        def run(*flags, url=server.url):
            call = ["--tier", "T1", "--matrix", tmp_path / "own.json", "--out-dir", "run", "--target", f"a={url}"]
            return command("run", *call, *flags)

        own_matrix(tmp_path)
        assert run().code == 1
        server.script, server.seen, server.run = says_yes, [], run
        yield server


def test_a_stopped_target_is_taken_up_again(interrupted):
    assert "already holds a run" in interrupted.run().err
    assert interrupted.run("--resume").code == 0
    assert 10 <= len(interrupted.posts) <= 18
    assert read_json("run/manifest.json")["failures"] == []


def test_a_damaged_receipt_is_asked_again(interrupted, command):
    interrupted.run("--resume")
    Path("run/items__a__r1.json").write_text("{}")
    report = command("report", "run")
    assert report.code == 1 and "items__a__r1.json: changed" in report.err
    interrupted.seen.clear()
    assert (interrupted.run("--resume").code, len(interrupted.posts)) == (0, 20)


def test_resume_refuses_what_changed(interrupted, tmp_path):
    def refusal(**url):
        result = interrupted.run("--resume", **url)
        assert (result.code, interrupted.posts) == (2, [])
        return result.err

    assert "the URL of a changed" in refusal(url=f"{interrupted.url}/other")
    assert "the options of a" in refusal(url=f"{interrupted.url}#isolate=all")
    own_matrix(tmp_path, cases=21)
    assert "the cases of items changed" in refusal()
    own_matrix(tmp_path, runs=3)
    assert "the matrix file changed" in refusal()
    own_matrix(tmp_path)
    interrupted.script = lambda request: (200, HEALTHY | {"revision": "def"})
    assert "the server version of a" in refusal()
