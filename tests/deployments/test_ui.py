"""T2 from Prefect's UI, in a real browser. The screenshots are left in the test's temporary folder."""

from itertools import count

import pytest

from dgem_matrix.client.retry import RetryPolicy
from tests.deployments.production import add_target, assert_nothing_leaked
from tests.support.browser import page  # noqa: F401
from tests.support.prefect_server import eventually, real_server
from tests.support.scripted import own_matrix, says_yes, scripted

pytestmark = pytest.mark.slow
REQUESTS_IN_AN_ATTEMPT = 1 + RetryPolicy().retries


@pytest.fixture
def server(tmp_path_factory):
    with real_server(tmp_path_factory.mktemp("prefect"), ui=True) as server:
        yield server


@pytest.fixture
def flaky_target(operator, server, bucket, tmp_path):
    """Deployed and served. One of its cases fails through two attempts of the step."""
    asked = count()

    def answer(request):
        if request.method == "POST" and request.json["state"]["n"] == 0 and next(asked) < 2 * REQUESTS_IN_AN_ATTEMPT:
            return 502, {"error": "the model is restarting"}
        return says_yes(request)

    own_matrix(tmp_path, runs=1, tiers={"T2": ["health", "items"]})
    with scripted(answer) as target:
        add_target(operator, "prod", target.url)
        flags = ["--matrix=own.json", "--output", bucket, "--t0-schedule=off", "--t1-schedule=off"]
        assert operator("deploy", "--target=prod", *flags).code == 0
        server.start("serve", "dgem-matrix", "serve")
        yield target


@pytest.mark.sampled
def test_t2_needs_its_toggle_and_a_step_shows_its_attempts(server, flaky_target, bucket, page, tmp_path):  # noqa: F811
    def look(path, name, *texts):
        page.goto(f"{server.url}/v2/{path}")
        try:
            for text in texts:
                page.get_by_text(text).first.wait_for()
        finally:
            page.screenshot(path=tmp_path / f"{name}.png", full_page=True)

    def press_submit():
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()
        return created.value.status != 503 and created.value.json()["id"]  # SQLite was busy

    def submit(confirm):
        page.goto(f"{server.url}/v2/deployments/deployment/{server.all('deployments')['t2']['id']}/run")
        toggle = page.get_by_role("switch", name="confirm")
        assert not toggle.is_checked()
        toggle.set_checked(confirm)
        page.screenshot(path=tmp_path / "form.png")
        run = eventually(press_submit)
        return run, server.final_state(run)

    page.set_default_timeout(120_000)
    page.goto(f"{server.url}/v2/")
    page.get_by_role("textbox").fill(server.password)
    page.get_by_role("button", name="Login").click()
    page.get_by_role("button", name="Logout").wait_for()

    run, state = submit(confirm=False)
    assert state["name"] == "Refused" and not flaky_target.seen
    look(f"runs/flow-run/{run}?tab=Details", "refused", "Refused", "Turn on `confirm`")

    run, state = submit(confirm=True)
    assert state["type"] == "COMPLETED"
    look(
        f"runs/flow-run/{run}?tab=Artifacts",
        "artifacts",
        state["name"],
        "verdict-t2",
        "Steps finished",
        "run directory",
    )
    (verdict,) = server.post("/artifacts/filter", artifacts={"key": {"any_": ["verdict-t2"]}})
    look(f"artifacts/artifact/{verdict['id']}", "verdict", "no coverage loss")
    eventually(lambda: server.all("task_runs")["items: prod, run 1"]["end_time"])
    step = server.all("task_runs")["items: prod, run 1"]
    assert (step["run_count"], step["state_type"]) == (3, "COMPLETED")
    look(f"runs/task-run/{step['id']}", "attempts", step["name"], "Retry 1/2", "Retry 2/2", "the model is restarting")
    assert_nothing_leaked(server, bucket, [flaky_target.url])
