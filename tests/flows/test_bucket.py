"""The command, with its run in a bucket."""

import json
import os
import time
from pathlib import Path

import pytest

from dgem_matrix.store.location import Location
from tests.support.bucket import FORBIDDEN, object_creator
from tests.support.prefect_server import eventually
from tests.support.scripted import own_matrix, says_yes, scripted


@pytest.fixture
def target(command, tmp_path):
    with scripted(says_yes) as server:
        call = ["run", "--tier", "T1", "--matrix", own_matrix(tmp_path, cases=5), "--target", f"a={server.url}"]
        server.run = lambda *flags: command(*call, "--log-json", *flags)
        yield server


def test_a_run_lands_in_the_bucket_and_is_reported_from_there(target, command, bucket):
    run = Location(bucket) / "landed"
    result = target.run("--out-dir", run)
    assert result.code == 0 and result.events[-1]["report"] == f"{run}/report.md"
    assert not list(Path(os.environ["DGEM_MATRIX_CACHE"]).glob("runs/landed-*"))
    assert not any(b"127.0.0.1" in (run / name).read() for name in run.files())
    summary = json.loads((run / "summary.json").read())
    (run / "summary.json").write(b"{}")
    assert command("report", run).code == 0
    assert json.loads((run / "summary.json").read())["gates"] == summary["gates"]


def test_a_bucket_that_cannot_be_written_is_refused_first(target, front, bucket):
    front.rule = object_creator(front)
    for flags in (["--out-dir", bucket], ["--upload", "gs://absent/x"], ["--upload", "no-scheme"]):
        assert target.run(*flags).code == 2
    assert target.seen == []


def test_a_failed_upload_still_gives_the_verdict(target, front, bucket):
    front.rule = lambda request: target.posts and FORBIDDEN
    result = target.run("--out-dir", f"{bucket}/failed")
    (copy,) = Path(os.environ["DGEM_MATRIX_CACHE"]).glob("runs/failed-*")
    assert result.code == 1 and f"kept in {copy}" in result.err and (copy / "summary.json").exists()
    assert "dgem.matrix.done" in [event["matrix_event"] for event in result.events]
    front.rule = lambda request: None
    assert (target.run("--out-dir", f"{bucket}/failed", "--resume").code, len(target.posts)) == (0, 10)
    assert Location(f"{bucket}/failed/summary.json").exists() and not copy.exists()


def test_upload_as_a_scheduled_job_does_it(target, front, bucket):
    front.rule = object_creator(front)
    result = target.run("--out-dir", "run", "--upload", bucket)
    assert result.code == 0 and front.written[-1].endswith("/run/summary.json")
    last = result.events[-1]
    assert (last["matrix_event"], last["destination"]) == ("dgem.matrix.uploaded", f"{bucket}/run")


def test_slow_task_results_do_not_hold_up_requests(command, front, bucket, tmp_path):
    def slowly(request):
        time.sleep(0.1)
        return says_yes(request)

    front.rule = lambda request: time.sleep(1.5) if b"task-results" in request.path.encode() + request.content else None
    with scripted(slowly) as server:
        call = ["--matrix", own_matrix(tmp_path), "--target", f"a={server.url}", "--timeout=1"]
        assert command("run", "--tier=T1", *call, "--out-dir", f"{bucket}/run").code == 0
    assert len(server.posts) == 40  # a request that timed out would have been sent again
    assert sum(".task-results/" in name for name in front.written) == 2


def task_runs(flow_run_name):
    """By name, of the latest flow run of that name."""
    from prefect import get_client

    with get_client(sync_client=True) as client:

        def find(kind, **query):
            return client.request("POST", f"/{kind}/filter", json=query).json()

        latest = find("flow_runs", flow_runs={"name": {"any_": [flow_run_name]}}, sort="START_TIME_DESC")[0]

        def look():
            found = {one["name"]: one for one in find("task_runs", flow_runs={"id": {"any_": [latest["id"]]}})}
            return len(found) == 6 and all(one["end_time"] for one in found.values()) and found

        return eventually(look, 30)


@pytest.mark.slow
@pytest.mark.sampled
def test_prefect_has_the_edges_and_a_finished_step_is_cached_on_another_machine(target, bucket, monkeypatch, tmp_path):
    target.run("--out-dir", f"{bucket}/dag")
    tasks = task_runs("dag")
    names = {one["id"]: name for name, one in tasks.items()}
    after = {
        name: {names[one["id"]] for ones in task["task_inputs"].values() for one in ones}
        for name, task in tasks.items()
    }
    first, second = "items: a, run 1", "items: a, run 2"
    assert after == {
        "health: a": set(),
        first: {"health: a"},
        second: {"health: a"},
        "score": {first, second},
        "gate": {"score"},
        "publish": {"score", "gate"},
    }

    monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / "another machine"))
    (Location(bucket) / "dag/items__a__r2.json").write(b"{}")
    target.run("--out-dir", f"{bucket}/dag", "--resume")
    assert [task_runs("dag")[name]["state_name"] for name in (first, second)] == ["Cached", "Completed"]
    assert len(target.posts) == 15
