"""What a run must not hide, lose or overwrite under default settings."""

import itertools
import json
from pathlib import Path

import pytest

from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.proxies import proxy_for
from dgem_matrix.store.location import Location
from tests.support.command import gates, read_json, stored_bytes
from tests.support.scripted import chat_reply, own_matrix, says_yes, scripted


@pytest.fixture
def run(command, tmp_path):
    def call(*flags, out="run", **urls):
        targets = [f"--target={name}={url}" for name, url in urls.items()]
        return command("run", "--tier=T1", f"--matrix={tmp_path}/own.json", f"--out-dir={out}", *targets, *flags)

    own_matrix(tmp_path)
    return call


def naming(names):
    """An openai server whose replies name these models, in turn."""
    return lambda request: (200, chat_reply("A") | {"model": next(names)} if request.method == "POST" else {})


def test_a_model_that_changes_in_mid_run_fails_and_replicas_do_not(run):
    upgraded = naming(itertools.chain(["m-1"] * 20, itertools.repeat("m-2")))
    with scripted(naming(itertools.cycle("xy"))) as old, scripted(upgraded) as new:
        result = run("--baseline=old", old=f"{old.url}#protocol=openai", new=f"{new.url}#protocol=openai")
    assert result.verdicts == {"new": "FAIL"} and "model=m-1, then model=m-2" in result.err
    assert "version" not in gates("run", "old")
    assert read_json("run/summary.json")["targets"][1]["served_models"] == ["m-1", "m-2"]


def test_a_resume_on_another_model_is_refused_and_the_run_is_kept(run):
    posts, first = itertools.count(), naming(itertools.repeat("m-1"))
    with scripted(lambda request: (401, {}) if next(posts) > 10 else first(request)) as server:
        url = f"{server.url}#protocol=openai"
        run(a=url)
        server.script = naming(itertools.repeat("m-2"))
        refusal = run("--resume", a=url)
        assert refusal.code == 2 and "answered as m-1 and now answers as m-2" in refusal.err
        server.script = first
        assert run("--resume", a=url).code == 0 and b"m-2" not in stored_bytes("run")


def test_what_a_target_was_asked_without_is_in_the_report(run, command):
    def script(request):
        return (400, {"error": "no"}) if b'"temperature"' in request.content else (200, chat_reply("A"))

    with scripted(script) as server:
        run(a=f"{server.url}#protocol=openai")
    assert "a was asked without: temperature" in Path("run/report.md").read_text()
    assert json.loads(command("request", "run", "c3").out) in [request.json for request in server.posts[-40:]]


def test_a_baseline_that_is_down_exits_1_as_broken(run):
    from prefect.client.orchestration import get_client

    wrong = {"answers": {"q": {"noul": 0.1}}}
    with scripted(says_yes) as new, scripted(lambda r: (200, wrong) if r.method == "POST" else says_yes(r)) as old:
        assert run("--baseline=old", old="http://127.0.0.1:9", new=new.url).code == 1
        result = run("--baseline=old", out="never-right", old=old.url, new=new.url)
    assert result.code == 1 and "new: REVIEW. Not compared: the baseline got no case right" in result.err
    with get_client(sync_client=True) as client:
        query = {"flow_runs": {"name": {"any_": ["never-right"]}}}
        assert client.request("POST", "/flow_runs/filter", json=query).json()[0]["state_name"] == "Broken"


def test_a_reference_replaces_only_a_reference_and_must_be_whole(run, command):
    with scripted(says_yes) as server:
        run(a=server.url)
        cases = Path("items.jsonl").read_text()
        assert command("reference", "run", "--out=items.jsonl").code == 2 and Path("items.jsonl").read_text() == cases
        assert [command("reference", "run", "--out=pinned.json").code for _ in range(2)] == [0, 0]
        pinned = read_json("pinned.json")
        pinned["suites"]["items"]["runs"] = [rows[:2] for rows in pinned["suites"]["items"]["runs"]]
        Path("pinned.json").write_text(json.dumps(pinned))
        refusal = run("--reference=pinned.json", out="again", a=server.url)
    assert refusal.code == 2 and "2 of the 20 answers" in refusal.err


def test_a_run_replaces_no_file_of_the_user_s(run):
    Path("report.md").write_text("mine")
    assert run(out=".", a="http://127.0.0.1:9").code == 2 and Path("report.md").read_text() == "mine"


def test_request_never_prints_a_redacted_input_as_sent(run, command, monkeypatch):
    Path("items.jsonl").write_text(Path("items.jsonl").read_text().replace('{"n": 3}', '"my cart is empty"'))
    monkeypatch.setenv("KEY", "EMPTY")
    with scripted(says_yes) as server:
        run(a=f"{server.url}#key_env=KEY")
    refusal = command("request", "run", "c3")
    assert (refusal.code, refusal.out) == (2, "") and "--matrix" in refusal.err
    assert json.loads(command("request", "run", "c3", "--matrix=own.json").out)["state"] == "my cart is empty"


@pytest.fixture
def proxy(monkeypatch):
    with scripted(lambda request: (403, {"error": {"message": "the proxy"}})) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1")
        monkeypatch.setenv("http_proxy", server.url.removeprefix("http://"))
        yield server


def test_targets_and_buckets_go_through_a_proxy_written_without_a_scheme(run, proxy, monkeypatch):
    assert run(a="http://target.invalid").code == 1
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", "http://bucket.invalid")
    with pytest.raises(StoreError):
        Location("gs://b/file").read()
    assert {request.path.split("/")[2] for request in proxy.seen} == {"target.invalid", "bucket.invalid"}


@pytest.mark.parametrize("text", ["socks5://user:secret@proxy:1", "http://proxy:port"])
def test_a_proxy_that_cannot_be_used_is_named(monkeypatch, text):
    monkeypatch.setenv("https_proxy", text)
    with pytest.raises(InputError, match=r"^HTTPS_PROXY should look like http://HOST:PORT$"):
        proxy_for("https://target.invalid")
