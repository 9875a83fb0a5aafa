"""The embedded server, and what a run leaves in it."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import has_ended, start, stored_bytes
from tests.support.scripted import HEALTHY, own_matrix, says_yes, scripted

TOKEN = "tok-5f3a9c1e77"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    home = tmp_path_factory.mktemp("embedded") / "not" / "there"
    return {"PREFECT_HOME": str(home), "PREFECT_API_URL": None, "PREFECT_API_AUTH_STRING": None}


@pytest.mark.slow
@pytest.mark.sampled
def test_every_task_run_is_stored_and_no_secret_is(alone, tmp_path):
    def echoing(request):
        said = f"http://{request.headers['host']}{request.path} {request.headers['authorization']}"
        if request.method == "GET":
            return 200, HEALTHY | {"version": said}
        if b'"n":7' in request.content:
            return 500, {"error": "." * 250 + said}
        if b'"n":' in request.content:
            return (401, {"error": said}) if "schema_first" in request.json.values() else says_yes(request)
        return 200, {"answers": {said: {"choice": said}}}, {"server-timing": said}

    # Any attempt to reach another host would go through this proxy.
    with scripted(echoing) as server, scripted(lambda request: (502, {})) as proxy:
        matrix = own_matrix(tmp_path, runs=12, suites=["health", "contract", "items"])
        targets = ["--target", f"a={server.url}", "--target", f"b={server.url}#layout=schema_first"]
        call = ["run", "--tier", "T1", "--matrix", matrix, "--out-dir", tmp_path / "run", "--note", server.url]
        proxies = {"http_proxy": proxy.url, "https_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None}
        telemetry = {"DO_NOT_TRACK": None, "PREFECT_SERVER_ANALYTICS_ENABLED": None}
        with start(*call, *targets, "--log-json", DGEM_MATRIX_TOKEN=TOKEN, **alone, **proxies, **telemetry) as process:
            output = "".join(process.communicate(timeout=120))
    assert process.returncode == 1 and "Traceback" not in output and "<TOKEN>" in output
    assert proxy.seen == []

    home = Path(alone["PREFECT_HOME"])
    with closing(sqlite3.connect(home / "dgem-matrix/prefect.db")) as database:
        stored = dict(database.execute("select name, state_name from task_run"))
        assert database.execute("select state_name from flow_run").fetchall() == [("Broken",)]
    assert len(stored) == 2 * (2 + 12) + 3
    assert (stored["items: a, run 12"], stored["items: b, run 1"]) == ("Completed", "Failed")
    everything = output.encode() + stored_bytes(home, tmp_path / "run")
    assert TOKEN.encode() not in everything and server.url.removeprefix("http://").encode() not in everything


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the child through /proc")
@pytest.mark.slow
@pytest.mark.sampled
def test_the_server_dies_with_its_parent(alone, tmp_path):
    asked, done = threading.Event(), threading.Event()
    with scripted(lambda request: (asked.set(), done.wait(60), None)[-1]) as server:
        call = ["run", "--tier", "T1", "--matrix", own_matrix(tmp_path), "--out-dir", tmp_path / "run"]
        with start(*call, "--target", f"a={server.url}", **alone) as process:
            assert asked.wait(90)
            (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            process.kill()
        done.set()
    assert has_ended(child)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the child through /proc")
@pytest.mark.slow
def test_the_verdict_does_not_wait_for_a_dead_server(alone, tmp_path):
    asked, killed = threading.Event(), threading.Event()
    impatient = "from dgem_matrix.cli import interrupt, main; interrupt.GRACE_SECONDS = 1; exit(main.main())"
    env = {name: value for name, value in (os.environ | alone).items() if value is not None}
    with scripted(lambda request: (asked.set(), killed.wait(60), says_yes(request))[-1]) as server:
        call = ["run", "--tier=T1", f"--matrix={own_matrix(tmp_path)}", f"--out-dir={tmp_path}/run", "--fail-on=review"]
        command = [sys.executable, "-c", impatient, *call, f"--target=a={server.url}"]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            assert asked.wait(90)
            (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            os.kill(int(child), signal.SIGKILL)
            killed.set()
            err = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "does not answer" in err and "  a: REVIEW. " in err


def a_run(tmp_path, server, name="run"):
    matrix = own_matrix(tmp_path, cases=3)
    return ["run", "--tier=T1", f"--matrix={matrix}", f"--out-dir={tmp_path / name}", f"--target=a={server.url}"]


@pytest.mark.slow
def test_the_user_s_own_database_is_left_alone_and_a_migrated_one_is_set_aside(alone, tmp_path):
    ours, theirs = Path(alone["PREFECT_HOME"], "dgem-matrix/prefect.db"), tmp_path / "theirs.db"
    ours.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(ours)) as database, database:
        database.execute("drop table if exists alembic_version")
        database.execute("create table alembic_version as select 'of-a-later-prefect' as version_num")
    named = {"PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{theirs}"}
    with scripted(says_yes) as server, start(*a_run(tmp_path, server), **alone, **named) as process:
        err = process.communicate(timeout=120)[1]
    assert process.returncode == 0, err
    assert not theirs.exists() and not Path(alone["PREFECT_HOME"], "prefect.db").exists()
    assert list(ours.parent.glob("migrated-*/prefect.db"))


@pytest.mark.slow
def test_a_run_needs_no_home_and_no_reader_of_its_events(alone, tmp_path):
    homeless = alone | {"HOME": "/dev/null/home", "PREFECT_HOME": None, "DGEM_MATRIX_CACHE": None}
    with scripted(says_yes) as server, start(*a_run(tmp_path, server), "--log-json", **homeless) as process:
        assert "dgem.matrix.start" in process.stdout.readline()
        process.stdout.close()
        err = process.stderr.read()
    assert process.returncode == 0 and "Traceback" not in err and (tmp_path / "run/summary.json").exists()
