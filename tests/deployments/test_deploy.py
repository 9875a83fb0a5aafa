"""What `deploy` and `target` leave on a real Prefect server, and what they refuse."""

import json
from pathlib import Path

import pytest

from dgem_matrix.store.reference import Reference
from tests.support.chat import adds, chat_server, sums, write_lines
from tests.support.command import start
from tests.support.prefect_server import kill
from tests.support.scripted import own_matrix, scripted

ADDRESS = "http://127.0.0.1:9/undisclosed-path"
HOOK = "http://127.0.0.1:9/undisclosed-hook"
DEPLOY = ("deploy", f"--target=prod={ADDRESS}")
KINDS = ("deployments", "automations", "block_documents", "work_pools")


def snapshot(server):
    return {kind: {name: (one["id"], one["updated"]) for name, one in server.all(kind).items()} for kind in KINDS}


def crons(server):
    schedules = {name: one["schedules"] for name, one in server.all("deployments").items()}
    return {name: (s["schedule"]["cron"], s["schedule"]["timezone"]) for name in schedules for s in schedules[name]}


def windows(server):
    return {name[-2:]: one["trigger"]["within"] for name, one in server.all("automations").items() if "missed" in name}


def test_the_defaults_are_dgem_s_and_a_second_deploy_writes_nothing(operator, server, tmp_path):
    assert operator(*DEPLOY, "--alert-webhook", HOOK).code == 0
    assert set(server.all("deployments")) == {"t0", "t1", "t2", "tc", "t-cal"}
    assert crons(server) == {"t0": ("37 5 * * *", "Etc/UTC"), "t1": ("37 6 * * 1", "Etc/UTC")}
    assert windows(server) == {"T0": 25 * 3600, "T1": 176 * 3600}
    assert len({one["description"] for one in server.all("automations").values()} - {""}) == 7
    parameters = server.all("deployments")["t0"]["parameters"]
    assert (parameters["targets"], parameters["output"]) == (["prod"], str(tmp_path / "benchmarks/runs"))
    before = snapshot(server)
    again = operator("deploy", "--target=prod")
    assert {line.split()[0] for line in again.out.splitlines()[:-1]} == {"keep"} and not again.err
    assert snapshot(server) == before
    assert "undisclosed-" not in server.dump() + json.dumps(server.all("block_documents"))


@pytest.mark.slow
def test_dgem_s_variables_change_only_what_they_name(operator, server, monkeypatch):
    assert "alerts reach nobody" in operator(*DEPLOY).err
    server.post(f"/deployments/{server.all('deployments')['t0']['id']}/pause_deployment")
    before = snapshot(server)["automations"]
    variables = {"MATRIX_TARGET": ADDRESS, "MATRIX_TARGET_NAME": "live", "MATRIX_BUCKET": "gs://runs/daily/"}
    for name, value in (variables | {"T0_SCHEDULE": "0 4 * * *", "SCHEDULE_TZ": "Asia/Tokyo"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MATRIX_T1", "off")
    monkeypatch.setenv("MATRIX_T0_MISSING_HOURS", "30")
    assert operator("deploy").code == 0
    assert (crons(server), windows(server)) == ({"t0": ("0 4 * * *", "Asia/Tokyo")}, {"T0": 30 * 3600})
    t0 = server.all("deployments")["t0"]
    assert (t0["parameters"]["targets"], t0["parameters"]["output"], t0["paused"]) == (
        ["live"],
        "gs://runs/daily",
        True,
    )
    touched = {name for name, stamp in snapshot(server)["automations"].items() if before[name] != stamp}
    assert touched == {"dgem-matrix: missed T0"}


def test_a_dry_run_changes_nothing_and_prints_no_address(operator, server):
    result = operator(*DEPLOY, "--alert-webhook", HOOK, "--work-pool=local", "--dry-run")
    assert result.code == 0 and result.out.count("create ") == 15
    assert "127.0.0.1" not in result.out + result.err and not any(snapshot(server).values())


@pytest.mark.slow
@pytest.mark.sampled
def test_deployments_move_between_pools_and_serve(operator, server, tmp_path):
    own_matrix(tmp_path, tiers={"T0": ["items"], "T1": ["items"]})
    operator(*DEPLOY, "--work-pool=local", "--matrix=own.json")
    t1 = server.all("deployments")["t1"]
    assert (t1["work_pool_name"], t1["parameters"]["matrix"]) == ("local", str(tmp_path / "own.json"))
    assert "prefect worker start --pool local" in operator("serve").err
    cloud = (*DEPLOY, "--image=matrix@sha256:abc", "--output=gs://runs", "--reference=gs://runs/pinned.json")
    assert "of type process" in operator(*cloud, "--work-pool=local").err
    assert operator(*cloud, "--work-pool=cloud").code == 0
    t1 = server.all("deployments")["t1"]
    assert (t1["work_pool_name"], t1["job_variables"]["image"]) == ("cloud", "matrix@sha256:abc")
    assert t1["parameters"]["reference"] == "gs://runs/pinned.json"
    template = server.all("work_pools")["cloud"]["base_job_template"]
    assert set(t1["job_variables"]) < set(template["variables"]["properties"])
    assert "update" not in operator(*cloud, "--work-pool=cloud").out
    assert "undisclosed-" not in json.dumps([t1, template, server.all("automations")])
    operator(*DEPLOY)
    assert {one["work_pool_name"] for one in server.all("deployments").values()} == {None}


def test_targets_are_added_listed_and_removed(operator, server, monkeypatch):
    from dgem_matrix.flows.targets import saved_targets

    monkeypatch.setenv("KEY", "undisclosed-token")
    assert operator("target", "add", f"prod={ADDRESS}", "--token-env=KEY").out == "saved prod\n"
    operator("target", "add", f"RC_1={ADDRESS}#layout=schema_first")
    assert operator("target", "list").out == "RC_1\nprod\n"
    assert operator(*DEPLOY).code == 0 and saved_targets()["prod"]["token"] == "undisclosed-token"
    assert "has a saved token" in operator("deploy", "--target=prod=http://127.0.0.1:9/other").err
    assert "undisclosed-" not in json.dumps(server.all("block_documents"))
    assert "deploy with other targets first" in operator("target", "remove", "prod").err
    assert operator("target", "remove", "RC_1").code == 0 and operator("target", "list").out == "prod\n"
    mistaken = operator("target", "add", f"b={ADDRESS}", "--token-env=undisclosed-token")
    assert mistaken.code == 2 and "undisclosed-" not in mistaken.err + server.dump()


def test_a_reference_that_lacks_a_scheduled_suite_is_named_at_once(operator, tmp_path):
    own_matrix(tmp_path, tiers={"T0": ["health"], "T1": ["items"]}, rule="v3")
    (tmp_path / "pinned.json").write_bytes(Reference(created="2027-01-01", sources=[], suites={}).encode())
    flags = (*DEPLOY, "--matrix=own.json", "--reference=pinned.json", "--dry-run")
    assert "no answers to items; make it from runs of T1" in operator(*flags).err
    assert "no answers" not in operator(*flags, "--t1-schedule=off").err


def test_a_deployment_keeps_the_flags_of_its_runs_and_saves_no_configured_target(operator, server, tmp_path):
    Path("models.json").write_text(json.dumps({"models": {"old": {"url": ADDRESS}}}))
    flags = ("--cases", write_lines(sums()), "--config=models.json", "--parameter=top_p=1.0", "--baseline=old")
    assert "same name" in operator("deploy", f"--target=old={ADDRESS}", *flags).err
    assert operator("deploy", f"--target=new={ADDRESS}#protocol=openai", *flags).code == 0
    parameters = server.all("deployments")["t1"]["parameters"]
    files = {"cases": str(tmp_path / "cases.jsonl"), "config": str(tmp_path / "models.json")}
    assert (parameters["targets"], parameters["flags"]) == (["old", "new"], files | {"parameter": {"top_p": 1.0}})
    assert operator("target", "list").out == "new\n" and "undisclosed-" not in server.dump()


@pytest.mark.slow
def test_a_deployed_run_asks_the_user_s_cases_in_the_user_s_way(operator, server, tmp_path):
    Path("judge.py").write_text("def short(case, response):\n    return len(response.text) < 3\n")
    Path("system.txt").write_text("Be brief.")
    with scripted(chat_server(adds)) as old, scripted(chat_server(lambda request: "no idea")) as new:
        models = {"old": {"url": old.url, "headers": {"X-Team": "TEAM"}}, "new": {"url": f"{new.url}?k=undisclosed-q"}}
        Path("models.json").write_text(json.dumps({"models": models}))
        cases = write_lines({"input": case["input"]} for case in sums())
        flags = ["--config=models.json", "--parameter=top_p=1.0", "--system-file=system.txt", "--prompt=Sum: {input}"]
        deploy = ["deploy", "--cases", cases, "--grader=judge:short", "--baseline=old", "--output=runs"]
        assert operator(*deploy, *flags, "--t0-schedule=off", "--t1-schedule=off").code == 0
        serve = server.start("serve", "dgem-matrix", "serve", TEAM="undisclosed-team", PYTHONPATH=str(tmp_path))
        try:
            state = server.final_state(server.run("t1"))
        finally:
            kill(serve)
    assert state["name"] == "Regressed", state["message"]
    assert {(repr(one.json["top_p"]), one.headers["x-team"]) for one in old.posts} == {("1.0", "undisclosed-team")}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Sum: 0 + 1"}]
    assert [one.json["messages"] for one in new.posts].count(messages) == 3
    assert "undisclosed-" not in server.dump()


REFUSALS = {
    "--cases=missing.jsonl": "no such file",
    "--cases=own.json": "own.json",
    "--cases=cases.jsonl": "#protocol=openai",
    "--t1-schedule=weekly": "cron line",
    "--timezone=Europe/Berln": "Europe/Berlin",
    "--t0-missing-hours=nan": "number of hours",
    "--heartbeat-timeout=30": "60 seconds",
    "--baseline=prod": "two or more",
    f"--target={ADDRESS}": "saved target",
    f"--target=prod={ADDRESS}": "same name",
    "--output=s3://runs": "gs://",
    "--matrix=own.json": "--t0-schedule off",
    "--reference=missing.json": "missing.json",
    "--reference=gs://runs/pinned.json --matrix=v2": "rule v3",
    "--image=matrix": "--work-pool",
    "--work-pool=a/b": "a name without",
    "--work-pool=cloud --image=matrix": "on Cloud Run",
    "--work-pool=cloud --pool-type=cloud-run": "needs --image",
    f"--alert-block={HOOK}": "TYPE/NAME",
    "--alert-block=slack-webhook/nobody": "TYPE/NAME",
    "--alert-webhook=undisclosed-hook": "URL",
}


@pytest.mark.parametrize("flags", REFUSALS)
def test_a_refused_deploy_writes_nothing(operator, server, tmp_path, flags):
    own_matrix(tmp_path)
    write_lines(sums(2))
    result = operator(*DEPLOY, *flags.split())
    assert result.code == 2 and REFUSALS[flags] in result.err and "undisclosed-" not in result.err
    assert not any(snapshot(server).values())


def test_a_wrong_password_and_an_empty_server_are_named(operator):
    from prefect.settings import temporary_settings

    assert "dgem-matrix deploy" in operator("serve").err
    with temporary_settings({"api.auth_string": "admin:wrong"}):
        assert "PREFECT_API_AUTH_STRING" in operator(*DEPLOY).err


def test_without_a_server_deploy_starts_none():
    process = start(*DEPLOY, PREFECT_API_URL=None)
    assert "prefect server start" in process.communicate()[1] and process.returncode == 2
