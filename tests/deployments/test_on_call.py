"""A week on call, on a server that was started with no PREFECT_UI_URL, and with a browser alone."""

import pytest

from tests.deployments.production import add_target
from tests.support.browser import page  # noqa: F401
from tests.support.command import read_json
from tests.support.prefect_server import PrefectServer, eventually, real_server
from tests.support.scripted import own_matrix, says_yes, scripted

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    start = PrefectServer.start

    def as_in_the_quick_start(self, name, *command, **env):
        if name == "server":  # the UI would look for its API on the usual port
            env |= {"PREFECT_UI_URL": "", "PREFECT_API_URL": "", "PREFECT_SERVER_UI_API_URL": f"{self.url}/api"}
        return start(self, name, *command, **env)

    monkeypatch.setattr(PrefectServer, "start", as_in_the_quick_start)
    with real_server(tmp_path_factory.mktemp("prefect"), ui=True) as server:
        yield server


def regressed(request):
    is_broken = request.method == "POST" and request.json["state"]["n"] < 30
    return (200, {"answers": {"q": {"type": "noul", "noul": 0.1}}}) if is_broken else says_yes(request)


def down(request):
    return 503, {"error": "no healthy upstream"}


@pytest.fixture
def prod(operator, server, webhook, tmp_path):
    """Deployed with nothing to judge by, and served."""
    own_matrix(tmp_path, cases=100, tiers={"T0": ["health", "items"]})
    with scripted(says_yes) as target:
        add_target(operator, "prod", target.url)
        flags = ["--matrix=own.json", "--output=runs", "--t0-schedule=off", "--t1-schedule=off"]
        assert operator("deploy", "--target=prod", *flags, "--alert-webhook", webhook.url).code == 0
        server.start("serve", "dgem-matrix", "serve", "--reports=0")
        yield target


def test_from_the_first_run_to_a_regression_an_outage_and_one_recovery(server, prod, webhook, tmp_path):
    def run(script, **parameters):
        prod.script = script
        id = server.run("t0", **parameters)
        return id, server.final_state(id)

    def in_the_reference():
        (file,) = (tmp_path / "runs/references").iterdir()
        return len(read_json(file)["sources"])

    first, second = run(says_yes)[1], run(says_yes)[1]
    assert (first["name"], second["name"]) == ("NeedsReview", "Passed")
    assert "first 7 sound runs" in first["message"] and "number 2 of them" in second["message"]
    assert run(says_yes, flags={"workers": 1})[1]["name"] == "Passed" and in_the_reference() == 2

    failed, state = run(regressed)
    assert state["name"] == "Regressed" and in_the_reference() == 2
    asked = len(prod.seen)
    server.post(f"/flow_runs/{failed}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"}, force=True)
    assert "nothing was asked again" in server.final_state(failed)["message"] and len(prod.seen) == asked

    assert run(says_yes, baseline="prdo")[1]["name"] == "Refused"
    outage, state = run(down)
    assert state["name"] == "Broken"
    prod.script = says_yes
    server.post(f"/flow_runs/{outage}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"}, force=True)
    assert server.final_state(outage)["name"] == run(says_yes)[1]["name"] == "Passed"

    alerts = [post.json for post in webhook.posts]
    assert [alert.get("kind", alert["alert"]) for alert in alerts] == ["regression", "unreachable", "recovered"]
    assert "prod is unreachable: HTTP 503: no healthy upstream" in alerts[1]["text"]
    assert alerts[2]["failed_runs"] == [alerts[0]["run_id"]]
    assert all(alert["url"].startswith(server.url) for alert in alerts)


def test_each_link_of_an_alert_leads_to_a_broken_case(server, prod, webhook, page, tmp_path):  # noqa: F811
    server.final_state(server.run("t0"))
    prod.script = regressed
    server.final_state(server.run("t0"))
    (alert,) = eventually(lambda: webhook.alerts("FAIL"))
    case = alert["cases"][0]["case"]
    assert all(alert[link] in alert["text"] for link in ("url", "verdict_url", "report_url"))

    user, password = server.password.split(":")
    reports = alert["report_url"].partition("/T0/")[0]
    typed_once = {"username": user, "password": password, "origin": reports}
    tab = page.context.browser.new_context(http_credentials=typed_once, viewport=page.viewport_size).new_page()
    tab.set_default_timeout(40_000)

    def see(text, name):
        try:
            tab.get_by_text(text).first.wait_for()
        finally:
            tab.screenshot(path=tmp_path / f"{name}.png")

    tab.goto(alert["url"])
    tab.get_by_role("textbox").fill(server.password)
    tab.get_by_role("button", name="Login").click()
    see(alert["run_id"], "run")
    tab.get_by_role("tab", name="Artifacts").click()
    see("verdict-t0", "artifacts")
    tab.get_by_text("verdict-t0").first.click()
    see(f"{case} (items, prod)", "verdict")

    tab.goto(alert["verdict_url"])
    see("Before (the reference)", "verdict-by-link")
    link = tab.get_by_role("link", name="Open the report").first
    assert link.get_attribute("href") == alert["report_url"]

    tab.goto(alert["report_url"])
    tab.locator(".case > summary").first.click()
    see("Is it so?", "case")

    tab.goto("about:blank")
    tab.goto(alert["cases"][2]["url"])
    assert alert["cases"][2]["case"] in tab.locator(".case[open] > summary").inner_text()

    tab.goto(reports)
    tab.locator("#suites figure a").last.click()
    assert tab.url == alert["report_url"]
