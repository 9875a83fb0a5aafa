"""From `deploy` and `serve` to a run in the bucket and a message on the webhook."""

import json
import re
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings
from tests.deployments.production import TOKEN, add_target, assert_nothing_leaked, objects
from tests.support.prefect_server import eventually
from tests.support.scripted import own_matrix, scripted


def schedule_one_run(server, set_cron):
    """A cron line for a few seconds from now; the sixth field is the second. A busy machine may need a later one."""
    earlier = len(server.all("flow_runs"))
    for seconds in (4, 15, 60):
        at = datetime.now(UTC) + timedelta(seconds=seconds)
        set_cron(f"{at.minute} {at.hour} {at.day} {at.month} * {at.second}")
        while datetime.now(UTC) < at + timedelta(seconds=3):
            if len(server.all("flow_runs")) > earlier:
                return
            time.sleep(0.3)
    pytest.fail("the schedule made no run")


@pytest.mark.slow
@pytest.mark.sampled
def test_a_schedule_runs_t0_and_a_regression_and_silence_each_alert(operator, server, webhook, bucket, tmp_path):
    key = key_for(str(own_matrix(tmp_path, cases=100, tiers={"T0": ["health", "items"]})))
    with (
        running(key, Settings(speed=0, api_key=TOKEN)) as old,
        running(key, Settings(speed=0, api_key=TOKEN, broken=60)) as new,
    ):
        add_target(operator, "old", old.url)
        add_target(operator, "new", new.url)
        deploy = ["deploy", "--target=old", "--target=new", "--baseline=old", "--matrix=own.json", "--output", bucket]
        deploy += ["--t1-schedule=off", "--alert-webhook", webhook.url]
        schedule_one_run(server, lambda cron: operator(*deploy, "--t0-schedule", cron, "--t0-missing-hours", 10 / 3600))
        deployed = server.all("deployments")["t0"]
        serve = server.start("serve", "dgem-matrix", "serve")
        (alert,) = eventually(lambda: webhook.alerts("FAIL"))
        run = alert["url"].rpartition("/")[2]
        assert server.final_state(run)["name"] == "Regressed"

    assert server.get(f"/flow_runs/{run}")["auto_scheduled"]
    assert "items (new)" in alert["failed_gates"] and f"FAIL in {alert['failed_gates']}." in alert["text"]
    stored = objects(bucket)
    (summary,) = (name for name in stored if re.fullmatch(r"T0/\d{8}-\d{4}-T0/summary.json", name))
    assert json.loads(stored[summary])["overall"] == {"new": "FAIL"}
    assert alert["report"] == f"{bucket}/{summary.replace('summary.json', 'report.md')}"
    assert alert["run_id"] == summary.split("/")[1] == server.get(f"/flow_runs/{run}")["name"]
    assert alert["report_url"] == f"https://storage.cloud.google.com/{alert['report'][5:-2]}html"
    assert alert["run_id"].encode() in stored["trends/trends.json"]

    sent = [post.json for post in webhook.posts].index(alert) + 1
    missed = eventually(lambda: [post.json for post in webhook.posts[sent:]])
    assert {(one["alert"], one["tier"]) for one in missed} == {("missed run", "T0")}
    assert len(webhook.alerts("FAIL")) == 1

    events = [json.loads(line)["matrix_event"] for line in (server.logs / "serve.out").read_text().splitlines()]
    assert set(events) == {f"dgem.matrix.{name}" for name in ("start", "suite", "gate", "done")}
    serve.terminate()
    serve.wait()
    after = server.all("deployments")["t0"]
    assert (after["parameters"], after["paused"]) == (deployed["parameters"], False)
    assert_nothing_leaked(server, bucket, [old.url, new.url], webhook=webhook)


@pytest.mark.slow
def test_a_deployed_reference_gates_a_single_target(operator, server, webhook, bucket, tmp_path):
    def verdict(**parameters):
        return server.final_state(server.run("t1", **parameters))["name"]

    with running(key_for(str(own_matrix(tmp_path, cases=100))), Settings(speed=0, api_key=TOKEN)) as prod:
        add_target(operator, "prod", prod.url)
        add_target(operator, "rc", prod.url)
        deploy = ["deploy", "--target=prod", "--matrix=own.json", "--t0-schedule=off", "--output", bucket]
        operator(*deploy, "--alert-webhook", webhook.url)
        serve = server.start("serve", "dgem-matrix", "serve")
        assert verdict() == "NeedsReview"
        (good,) = (name.removesuffix("/summary.json") for name in objects(bucket) if name.endswith("/summary.json"))
        assert operator("reference", f"{bucket}/{good}", "--out", f"{bucket}/pinned.json").code == 0
        assert operator(*deploy, f"--reference={bucket}/pinned.json").code == 0
        assert verdict(targets=["prod", "rc"], baseline="prod", reference=None) == "Passed"  # the runbook's promotion
        prod.settings = replace(prod.settings, broken=60)
        assert verdict() == "Regressed"
    (alert,) = eventually(lambda: webhook.posts)
    assert "(prod)" in alert.json["failed_gates"]
    serve.terminate()
    serve.wait()
    assert_nothing_leaked(server, bucket, [prod.url], webhook=webhook)


@pytest.mark.slow
@pytest.mark.sampled
def test_a_target_that_is_down_sends_one_alert(operator, server, webhook, bucket, tmp_path):
    own_matrix(tmp_path)

    def echo(request):
        return (200, {"status": "ok"}) if request.path == "/health" else (401, {"error": str(request.headers)})

    with scripted(echo) as target:
        add_target(operator, "prod", target.url)
        flags = ["--matrix=own.json", "--t0-schedule=off", "--output", bucket, "--alert-webhook", webhook.url]
        operator("deploy", "--target=prod", *flags)
        serve = server.start("serve", "dgem-matrix", "serve")
        assert server.final_state(server.run("t1"))["name"] == "Broken"
    refused = server.final_state(server.run("t1", targets=["nobody"]))
    assert refused["name"] == "Refused" and "target add" in refused["message"]
    (alert,) = (post.json for post in eventually(lambda: webhook.posts))
    assert (alert["alert"], alert["kind"]) == ("FAIL", "unreachable") and "HTTP 401" in alert["text"]
    serve.terminate()
    serve.wait()
    assert_nothing_leaked(server, bucket, [target.url], webhook=webhook)


@pytest.mark.slow
def test_a_schedule_put_on_t2_is_refused_and_the_next_deploy_removes_it(operator, server):
    deploy = ("deploy", "--target=prod=http://127.0.0.1:9", "--t0-schedule=off", "--t1-schedule=off")
    operator(*deploy)
    t2 = server.all("deployments")["t2"]["id"]

    def set_cron(cron):
        schedule = {"schedule": {"cron": cron}, "parameters": {"confirm": True}}
        server.http.patch(f"/deployments/{t2}", json={"schedules": [schedule]}).raise_for_status()

    schedule_one_run(server, set_cron)
    serve = server.start("serve", "dgem-matrix", "serve")
    cancelled = {"deployment_id": {"any_": [t2]}, "state": {"type": {"any_": ["CANCELLED"]}}}
    (run,) = eventually(lambda: server.post("/flow_runs/filter", flow_runs=cancelled), patience=90)
    assert run["state_name"] == "Refused" and "no schedule" in run["state"]["message"]
    serve.terminate()
    serve.wait()
    operator(*deploy)
    assert server.all("deployments")["t2"]["schedules"] == []


@pytest.mark.slow
def test_only_scheduled_runs_add_to_the_drift_series(operator, server, bucket, tmp_path):
    matrix = own_matrix(tmp_path, cases=100, tiers={"T0": ["health", "items"]})
    with running(key_for(str(matrix)), Settings(speed=0, api_key=TOKEN)) as prod:
        add_target(operator, "prod", prod.url)
        deploy = ["deploy", "--target=prod", "--matrix=own.json", "--t1-schedule=off", "--output", bucket]
        operator(*deploy, "--t0-schedule=off")
        serve = server.start("serve", "dgem-matrix", "serve")
        server.final_state(server.run("t0"))
        (good,) = (name.removesuffix("/summary.json") for name in objects(bucket) if name.endswith("/summary.json"))
        assert operator("reference", f"{bucket}/{good}", "--out", f"{bucket}/pinned.json").code == 0
        deploy.append(f"--reference={bucket}/pinned.json")
        schedule_one_run(server, lambda cron: operator(*deploy, "--t0-schedule", cron))
        eventually(lambda: b"drift" in objects(bucket)["trends/trends.json"], patience=90)
        assert server.final_state(server.run("t0"))["name"] == "Passed"
    serve.terminate()
    serve.wait()
    stored = objects(bucket)
    (history,) = (json.loads(content) for name, content in stored.items() if name.startswith("drift/"))
    assert len(history["runs"]) == 1
    gates = [gate for name in stored if name.endswith("/summary.json") for gate in json.loads(stored[name])["gates"]]
    assert [gate["detail"] for gate in gates if gate["gate"] == "drift"] == ["no lasting loss shows in 1 scheduled run"]
