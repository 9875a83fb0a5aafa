"""The embedded server forgets old runs."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.command import start
from tests.support.scripted import own_matrix, says_yes, scripted

pytestmark = pytest.mark.slow
FORGET = """
import asyncio, datetime
from prefect.server.database import provide_database_interface
from dgem_matrix.flows.runtime.history import forget_old_runs
asyncio.run(forget_old_runs(provide_database_interface(), 1, datetime.timedelta(0)))
"""


def test_old_runs_leave_nothing_behind(tmp_path):
    own, env = tmp_path / "dgem-matrix", {"PREFECT_HOME": str(tmp_path), "PREFECT_API_URL": None}
    with scripted(says_yes) as server:
        for number in range(3):
            call = ("run", "--tier=T1", "--matrix", own_matrix(tmp_path), f"--target=a={server.url}")
            start(*call, "--out-dir", tmp_path / f"run-{number}", **env).communicate()

    def counts():
        with closing(sqlite3.connect(own / "prefect.db")) as database:
            tables = ("flow_run", "task_run", "task_run_state", "log", "artifact", "events")
            found = [database.execute(f"select count(*) from {table}").fetchone()[0] for table in tables]
        return [*found, sum(file.is_file() for file in (own / "task-results").rglob("*"))]

    before = counts()
    subprocess.run([sys.executable, "-c", FORGET], cwd=own, env={**os.environ, "PREFECT_HOME": str(own)}, check=True)
    assert all(0 < left < had / 2 for had, left in zip(before, counts(), strict=True))
