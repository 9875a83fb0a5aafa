"""Which events and states send an alert, and what it says."""

from uuid import uuid4

from tests.support.prefect_server import eventually

DEPLOY = ("deploy", "--target=prod=http://127.0.0.1:9", "--t0-schedule=off", "--t1-schedule=off")
AWKWARD = 'it said "no"\n\\ {{ 7 * 7 }} <!channel> ", "alert": "none'


def end(server, deployment, type, name, message=None, **parameters):
    run = server.run(deployment, **parameters)
    server.post(f"/flow_runs/{run}/set_state", state={"type": type, "name": name, "message": message}, force=True)
    return run


def test_a_run_without_a_verdict_alerts_and_its_cause_stays_text(operator, server, webhook):
    operator(*DEPLOY, "--alert-webhook", webhook.url)
    end(server, "t0", "FAILED", "Regressed", "prod: FAIL")
    end(server, "t2", "CANCELLED", "Refused")
    end(server, "t-cal", "FAILED", "Failed", run_dir="nowhere")
    end(server, "t0", "FAILED", "Failed")
    end(server, "t0", "CRASHED", "Crashed", "out of memory")
    run = end(server, "t1", "FAILED", "Broken", f"old is unreachable: {AWKWARD}")
    eventually(lambda: len(webhook.posts) >= 3)
    alerts = {alert["state"]: alert for alert in webhook.alerts("broken run")}
    assert len(webhook.posts) == 3 and set(alerts) == {"Failed", "Crashed", "Broken"}
    broken = alerts["Broken"]
    assert broken["cause"] == f"old is unreachable: {AWKWARD}" and "channel" not in broken["text"]
    assert "ended as Broken. old is unreachable. http" in broken["text"]
    assert broken["text"].startswith("dgem-matrix T1 run ") and broken["url"].endswith(run)
    assert webhook.posts[0].headers["content-type"] == "application/json"


def test_a_notification_block_hears_of_deployed_runs_only(operator, server, webhook):
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    block = CustomWebhookNotificationBlock(name="on-call", url=webhook.url, json_data={"said": "{{subject}}|{{body}}"})
    block.save("on-call")
    assert operator(*DEPLOY, "--alert-block=custom-webhook/on-call").code == 0
    assert "neither" in operator(*DEPLOY, "--alert-block=secret/dgem-matrix-target-prod").err
    tag = {"prefect.resource.id": "prefect.tag.dgem-matrix-tier", "prefect.resource.role": "tag"}
    for run, related in {"on-a-laptop": [], "deployed": [tag]}.items():
        event = {
            "id": str(uuid4()),
            "occurred": server.all("deployments")["t0"]["updated"],
            "event": "dgem.matrix.done",
            "resource": {"prefect.resource.id": f"dgem.matrix.run.{run}", "verdict": "FAIL"},
            "related": related,
            "payload": {"tier": "T0", "run_id": run, "text": f"{run}: FAIL in items (prod).", "report": "report.md"},
        }
        server.http.post("/events", json=[event]).raise_for_status()
    said = eventually(lambda: [post.json["said"].strip() for post in webhook.posts])
    assert said == ["dgem-matrix: FAIL|deployed: FAIL in items (prod).\nReport: report.md"]
