"""The Prefect server goes away while a run is going, and comes back."""

import time

import pytest

from tests.deployments.production import add_target
from tests.support.prefect_server import eventually, kill, real_server
from tests.support.scripted import Stalling, own_matrix, says_yes, scripted

pytestmark = pytest.mark.slow
OUTAGE = 30  # seconds; Prefect's event stream gives up after about 10


@pytest.fixture
def server(tmp_path_factory):
    with real_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


def test_serve_and_an_alert_outlive_a_restart(operator, server, webhook, tmp_path):
    def refuses(request):
        return says_yes(request) if request.method == "GET" else (422, {"error": "no"})

    own_matrix(tmp_path, runs=1)
    with scripted(stalling := Stalling(refuses, 5)) as target:
        add_target(operator, "prod", target.url)
        flags = ["--matrix=own.json", "--t0-schedule=off", "--t1-schedule=off", "--alert-webhook", webhook.url]
        assert operator("deploy", "--target=prod", *flags).code == 0
        # With no retries of Prefect's own, a short outage does what one of some minutes would.
        serve = server.start("serve", "dgem-matrix", "serve", "--reports=0", PREFECT_CLIENT_MAX_RETRIES="1")
        run = server.run("t1")
        assert stalling.halfway.wait(180)
        kill(server.process)
        stalling.go_on.set()
        time.sleep(OUTAGE)
        server.boot()
        assert serve.poll() is None
        (alert,) = eventually(lambda: webhook.alerts("FAIL"), patience=90)
        assert alert["url"].endswith(run) and server.final_state(run)["name"] == "Regressed"
        assert server.final_state(server.run("t1", targets=["nobody"]))["name"] == "Refused"
    assert len(webhook.posts) == 1
