"""Two workers on PostgreSQL, and runs whose machine disappears."""

import json
import subprocess
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from tests.deployments.production import add_target, assert_nothing_leaked, objects
from tests.support.prefect_server import eventually, kill, postgres, real_server
from tests.support.scripted import own_matrix, says_yes, scripted

pytestmark = pytest.mark.slow
CASES = 20


@pytest.fixture
def server(tmp_path_factory):
    with postgres() as url:
        database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": url.replace("postgresql", "postgresql+asyncpg", 1)}
        with real_server(tmp_path_factory.mktemp("prefect"), **database) as server:
            server.dump = lambda: subprocess.check_output(["pg_dump", url], text=True)
            yield server


def two_suites(folder):
    """`first` and `second` have cases of their own, so that the target can tell which is asked."""
    suites = {"health": {"kind": "health"}}
    own_matrix(folder, cases=2 * CASES)
    lines = (folder / "items.jsonl").read_text().splitlines(keepends=True)
    for name, half in {"first": lines[:CASES], "second": lines[CASES:]}.items():
        (folder / f"{name}.jsonl").write_text("".join(half))
        suites[name] = {"kind": "systemone", "file": f"{name}.jsonl", "runs": 1, "accuracy": True}
    (folder / "own.json").write_text(json.dumps({"version": "own-1", "tiers": {"T1": list(suites)}, "suites": suites}))


@pytest.mark.sampled
def test_the_other_worker_finishes_a_killed_run_from_the_bucket(operator, server, webhook, bucket, tmp_path):
    two_suites(tmp_path)
    killed = threading.Event()

    def answer(request):
        if request.method == "POST" and request.json["state"]["n"] == 2 * CASES - 1:
            killed.wait(600)
        return says_yes(request)

    with scripted(answer) as target:
        add_target(operator, "prod", target.url)
        flags = ["--matrix=own.json", "--t0-schedule=off", "--output", bucket, "--alert-webhook", webhook.url]
        assert operator("deploy", "--target=prod", "--work-pool=pool", "--heartbeat-timeout=60", *flags).code == 0
        workers = {
            name: server.start(name, "prefect", "worker", "start", "--pool=pool", f"--name={name}")
            for name in ("worker-a", "worker-b")
        }
        eventually(lambda: len(server.post("/work_pools/pool/workers/filter")) == 2)
        run = server.run("t1")

        def finished_steps():
            steps = server.post("/task_runs/filter", task_runs={"name": {"like_": "first"}})
            return [step for step in steps if step["state_type"] == "COMPLETED"]

        eventually(lambda: finished_steps() and len(target.posts) == 2 * CASES)
        (busy,) = (name for name in workers if "dgem.matrix.start" in (server.logs / f"{name}.out").read_text())
        kill(workers.pop(busy))
        killed.set()
        eventually(lambda: "Rescheduled" in server.states(run))
        assert server.final_state(run)["type"] == "COMPLETED"

    assert [name for name in server.states(run) if name in ("Crashed", "Rescheduled")] == ["Crashed", "Rescheduled"]
    (survivor,) = workers
    assert "dgem.matrix.done" in (server.logs / f"{survivor}.out").read_text()
    asked = Counter(request.json["state"]["n"] for request in target.posts)
    assert [asked[n] for n in range(2 * CASES)] == [1] * CASES + [2] * CASES
    (summary,) = (content for name, content in objects(bucket).items() if name.endswith("summary.json"))
    assert json.loads(summary)["suites"]["second"]["prod"]["accuracy"] == 1
    assert [post.json["state"] for post in webhook.posts] == ["Crashed"]
    assert_nothing_leaked(server, bucket, [target.url], webhook=webhook)


def beat(server, run):
    heartbeat = {
        "id": str(uuid4()),
        "occurred": datetime.now(UTC).isoformat(),
        "event": "prefect.flow-run.heartbeat",
        "resource": {"prefect.resource.id": f"prefect.flow-run.{run}"},
        "related": [{"prefect.resource.id": "prefect.tag.dgem-matrix-tier", "prefect.resource.role": "tag"}],
    }
    server.http.post("/events", json=[heartbeat]).raise_for_status()


def test_only_a_silent_run_crashes_and_it_is_rescheduled_only_once(operator, server, webhook):
    operator("deploy", "--target=prod=http://127.0.0.1:9", "--heartbeat-timeout=60", "--alert-webhook", webhook.url)
    alive, finished, first, second = (server.run("t1") for _ in range(4))
    for run in (alive, finished, first, second):
        for state in ["RUNNING", "CRASHED", "SCHEDULED", "RUNNING"] if run == second else ["RUNNING"]:
            server.post(f"/flow_runs/{run}/set_state", state={"type": state})
        beat(server, run)
    server.post(f"/flow_runs/{finished}/set_state", state={"type": "FAILED", "name": "Regressed"})

    def rescheduled():
        beat(server, alive)
        time.sleep(5)
        return len(webhook.posts) >= 3 and server.states(first)[-1] == "Rescheduled"

    eventually(rescheduled)
    server.post(f"/flow_runs/{server.run('t0')}/set_state", state={"type": "FAILED"})
    eventually(lambda: len(webhook.posts) >= 4)  # actions run in order, so any for `second` has run by now
    assert [server.states(run)[-1] for run in (alive, finished, second)] == ["Running", "Regressed", "Crashed"]
    assert [post.json["state"] for post in webhook.posts] == ["Crashed"] * 3 + ["Failed"]
