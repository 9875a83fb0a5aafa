"""The flow as a deployment calls it, with names alone."""

import json
from pathlib import Path
from xml.etree import ElementTree

from tests.sweep.support import asked, matrix, says, write_cases


async def test_the_flow_takes_names_and_ends_in_a_named_state(command, serve):
    from prefect import get_client

    from dgem_matrix.flows.sweep import sweep

    servers = {
        name: serve(lambda r, text=name: says(None if text == "mute" else f"{text} {asked(r)}"))
        for name in ("good", "bad", "mute")
    }
    Path("models.yaml").write_text(json.dumps({"models": {name: {"url": one.url} for name, one in servers.items()}}))
    write_cases("x")

    async def run(*models, **settings):
        return await sweep("cases.jsonl", models=list(models), **{"trials": 1} | settings, return_state=True)

    state = await run("good", "bad", out_dir="out")
    assert state.name == "NeedsReview" and matrix() == {"x": "1 0 fragile"} and not servers["mute"].seen
    async with get_client() as client:
        query = {"artifacts": {"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}}}
        artifacts = (await client.request("POST", "/artifacts/filter", json=query)).json()
    assert "split" in {artifact["key"]: artifact["data"] for artifact in artifacts}["pass-matrix"]
    assert [(await run(*models)).name for models in (["good"], [])] == ["Passed", "Broken"]
    unknown, no_trials = await run("other"), await run(trials=0)
    assert unknown.name == no_trials.name == "Broken"
    assert "(good, bad, mute)" in unknown.message and "trials" in no_trials.message


def test_a_sweep_has_events_and_junit_and_an_error_hides_no_split(sweep, serve):
    write_cases("x")
    servers = {"a": serve(lambda r: says("good")), "b": serve(lambda r: says("bad")), "c": serve(lambda r: (400, {}))}
    events = sweep("--trials=1", "--log-json", **servers).out.splitlines()
    names = [json.loads(line)["matrix_event"] for line in events if line.startswith("{")]
    assert names == [f"dgem.matrix.{name}" for name in ("start", "suite", "suite", "suite", "done")]
    assert matrix() == {"x": "1 0 E fragile"}
    suites = ElementTree.parse("out/junit.xml").getroot()
    assert [(one.get("failures"), one.get("errors")) for one in suites] == [("0", "0"), ("1", "0"), ("0", "1")]
