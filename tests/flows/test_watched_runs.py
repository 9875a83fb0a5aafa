"""Runs that Prefect starts: their events, artifacts, logs and refusals."""

import asyncio
import json
from itertools import count

import pytest

from tests.support.command import read_json
from tests.support.prefect_server import eventually
from tests.support.scripted import own_matrix, says_yes, scripted


def api(path, **body):
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        return client.request("POST", path, json=body).json()


@pytest.fixture
def prod(command, tmp_path, monkeypatch):
    from dgem_matrix.flows.tiers import FLOWS

    matrix = own_matrix(tmp_path, runs=1, tiers={"T0": ["health", "items"], "T2": ["held"]})
    defined = read_json(matrix)
    matrix.write_text(json.dumps(defined | {"suites": defined["suites"] | {"held": defined["suites"]["items"]}}))

    def run(tier="T0", **parameters):
        usual = {"targets": ["prod"], "matrix": str(matrix), "output": "runs"}
        return asyncio.run(FLOWS[tier](**usual | parameters, return_state=True))

    with scripted(says_yes) as target:
        monkeypatch.setenv("MATRIX_TARGETS", f"prod={target.url}")
        target.run = run
        yield target


def test_a_target_that_stops_in_mid_run_is_unreachable_and_then_recovers(prod, tmp_path):
    prod.script = lambda request: says_yes(request) if len(prod.posts) < 4 else (503, {"error": "no upstream"})
    assert prod.run().message.startswith("prod is unreachable: ")
    (outage,) = (tmp_path / "runs/T0").iterdir()
    prod.script = says_yes
    prod.run(report_url="https://reports.example/matrix/")
    (mended,) = set((tmp_path / "runs/T0").iterdir()) - {outage}

    def event(name, run):
        query = {"event": {"name": [f"dgem.matrix.{name}"]}, "resource": {"id": [f"dgem.matrix.run.{run.name}"]}}
        (found,) = eventually(lambda: api("/events/filter", filter=query)["events"], patience=20)
        return found["payload"]

    alert, recovery = event("done", outage), event("recovered", mended)
    assert alert["kind"] == "unreachable" and "FAIL in" not in alert["text"]
    assert "prod is unreachable: 8 requests in a row failed, the last with HTTP 503: no upstream" in alert["text"]
    assert recovery["failed_runs"] == [outage.name]
    assert recovery["report_url"] == f"https://reports.example/matrix/T0/{mended.name}/report.html"
    (artifact,) = api("/artifacts/filter", artifacts={"id": {"any_": [recovery["artifact"]]}})
    assert recovery["report_url"] in artifact["data"]
    assert api("/flow_runs/count", flow_runs={"name": {"any_": [outage.name, mended.name]}}) == 2
    runs = read_json("runs/trends/trends.json")["runs"]
    assert {run["run_id"]: run["unreachable"] for run in runs} == {outage.name: ["prod"], mended.name: []}


@pytest.mark.slow
def test_retries_are_counted_and_t2_runs_beside_a_reference_that_lacks_its_suites(prod, tmp_path):
    asked = count()

    def flaky(request):
        fails = request.method == "POST" and request.json["state"]["n"] == 0 and next(asked) < 5
        return (502, {"error": "restarting"}) if fails else says_yes(request)

    prod.script = flaky
    run = prod.run().state_details.flow_run_id
    (directory,) = (tmp_path / "runs/T0").iterdir()
    assert read_json(directory / "summary.json")["retries"] == {
        "prod": {"requests": len(prod.posts), "causes": {"HTTP 502": 4}, "steps": 1}
    }
    for report in ("report.md", "report.html"):
        assert "4 of 25 requests failed and were sent again (HTTP 502: 4)" in (directory / report).read_text()

    state = prod.run("T2", confirm=True, reference=str(directory))
    assert state.name == "NeedsReview" and "has none of the suites of T2" in state.message

    def warnings():
        found = api("/logs/filter", logs={"flow_run_id": {"any_": [str(run)]}, "level": {"ge_": 30}})
        return len(found) >= 3 and " ".join(log["message"] for log in found if log["task_run_id"])

    logged = eventually(warnings, patience=20)
    assert "so the step is retried" in logged and "3 of 23 requests failed and were sent again (HTTP 502: 3)" in logged


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"baseline": "prdo"}, "`baseline` takes the name of a target: prod"),
        ({"baseline": "prod", "reference": "pinned.json"}, "give `baseline` or `reference`, not both"),
        ({"flags": {"workers": 0}}, "`workers` in `flags`"),
        ({"targets": []}, "`targets` is empty"),
    ],
)
def test_a_mistyped_form_is_refused_in_its_own_words(prod, form, words):
    state = prod.run(**form)
    assert (state.name, state.type.value, prod.seen) == ("Refused", "CANCELLED", [])
    assert words in state.message and "--" not in state.message


def test_storage_that_fails_is_no_mistake_in_the_form(prod, tmp_path):
    (tmp_path / "pinned.json").mkdir()
    assert prod.run(reference="pinned.json").name == "Broken"
    assert prod.run(reference="pined.json").name == "Refused"


def test_the_same_mistake_in_a_schedule_pages(prod, monkeypatch):
    monkeypatch.setattr("dgem_matrix.flows.tiers._is_scheduled", lambda: True)
    assert prod.run(baseline="prdo").name == "Broken"
