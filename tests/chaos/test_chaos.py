"""Seeded runs under faults, resumed to the end. `pytest -s -m slow tests/chaos` runs 50, and counts."""

import json
import os
import random
import re
import secrets
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from dgem_matrix.errors import InputError
from dgem_matrix.flows.api import load_run, run_tier
from dgem_matrix.jsonio import encode
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import load_ledger
from dgem_matrix.store.location import Location
from tests.chaos.faults import Targets, bucket_rule
from tests.chaos.launchers import Command, Worker, marked_processes
from tests.deployments.production import TOKEN, objects
from tests.support.chat import write_lines
from tests.support.command import stored_bytes
from tests.support.prefect_server import real_server
from tests.support.scripted import own_matrix, scripted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")
NAMES, CASES, RUNS = ("old", "same", "worse"), 100, 3
ANSWERS, IN_FLIGHT = len(NAMES) * CASES * RUNS, len(NAMES) * 8
SAMPLED_SEEDS = (0, 1, 2, 4)


@pytest.fixture(scope="module")
def tally():
    yield (counts := Counter())
    print("".join(f"\n{count:7,} {name}" for name, count in sorted(counts.items())))


@pytest.fixture(scope="module")
def matrices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    cases = write_lines(
        ({"id": f"c{n}", "input": str(n), "must_include": "yes"} for n in range(CASES)), folder / "g.jsonl"
    )
    suites = {"health": {"kind": "health"}, "cases": {"kind": "golden", "file": cases.name, "runs": RUNS}}
    (folder / "chat.json").write_text(json.dumps({"version": "chat", "tiers": {"T1": list(suites)}, "suites": suites}))
    return {"decisions": own_matrix(folder, CASES, RUNS), "chat": folder / "chat.json", "sweep": cases}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with real_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@contextmanager
def serving(targets, kind):
    options = "" if kind == "decisions" else "#protocol=openai&key_env=DGEM_MATRIX_TOKEN"
    with scripted(targets) as server:
        server.handle_error = lambda *_: None  # killed clients reset their connections
        yield {name: f"{server.url}/{name}{options}" for name in NAMES}


@pytest.fixture(scope="module")
def undisturbed(prefect_api, matrices, tmp_path_factory):
    @cache
    def run_of(kind):
        with serving(Targets(0, 0, Counter()), kind) as urls, mock.patch.dict(os.environ, DGEM_MATRIX_TOKEN=TOKEN):
            run = run_tier("T1", urls, baseline="old", matrix=matrices[kind], out_dir=tmp_path_factory.mktemp("calm"))
        assert run.overall == {"same": "PASS", "worse": "FAIL"}
        return run

    return run_of


def serials(content):
    return [int(serial) for serial in re.findall(rb'(?:"server_ms":|serial-)(\d+)\.', content)]


def assert_no_pass_on_missing_evidence(place):
    try:
        run = load_run(place)
    except InputError:  # it was killed before it had a manifest
        return
    for name, verdict in run.overall.items():
        whole = run.answers.filter(run.answers["target"].is_in([name, "old"]), answered=True).height == 2 * CASES * RUNS
        assert whole or verdict != "PASS"


def wait_for_a_random_moment(draw, launcher, targets):
    """Mostly between two requests; sometimes while it starts, or while it scores."""
    posts = (before := targets.posts) + draw.choice([0, ANSWERS, *[draw.randrange(1, ANSWERS // 2)] * 4])
    while targets.posts < posts and len(targets.answered) < ANSWERS and not launcher.is_over():
        time.sleep(0.02)
    between_requests = targets.posts > before and len(targets.answered) < ANSWERS
    time.sleep(draw.uniform(0, 0.05) if between_requests else draw.uniform(0.5, 3))


def marks_of(seed):
    return [pytest.mark.slow, *([pytest.mark.sampled] if seed in SAMPLED_SEEDS else [])]


@pytest.mark.parametrize("seed", [pytest.param(n, marks=marks_of(n)) for n in range(50)])
def test_chaos(seed, undisturbed, matrices, tally, front, bucket, tmp_path, request):
    draw, mark = random.Random(seed), secrets.token_hex(8)
    way = ("embedded server", "embedded server", "shared server", "shared server", "worker")[seed % 5]
    kind = ("decisions", "chat", "chat" if way == "worker" else "sweep")[seed % 3]
    server = None if way == "embedded server" else request.getfixturevalue("shared_server")
    place = bucket if seed % 2 else str(tmp_path / "run")
    env = {"DGEM_MATRIX_TOKEN": TOKEN, "DGEM_MATRIX_CACHE": str(tmp_path / "cache"), "CHAOS_MARK": mark}
    env |= {"PREFECT_HOME": str(tmp_path.parent / "chaos-home"), "DGEM_MATRIX_LOCK_SECONDS": "3"}
    targets, faulty_bucket = Targets(seed, 0.02, tally), bucket_rule(seed, 0.05, 3, tally)
    upgraded, kept, blows = seed % 7 == 6 and kind != "sweep", set(), []

    with (
        serving(targets, kind) as urls,
        closing((Worker if way == "worker" else Command)(matrices[kind], urls, place, server, env)) as run,
    ):

        def attempt(blow=None):
            front.rule = faulty_bucket
            run.start()
            if blow:
                wait_for_a_random_moment(draw, run, targets)
                if not run.is_over():
                    blows.append(blow)
                    run.blows[blow]()
            gave_verdict = run.wait()
            front.rule = lambda request: None
            kept.update(serials(stored_bytes(tmp_path) + b"".join(objects(bucket).values())))
            assert_no_pass_on_missing_evidence(run.place)
            return gave_verdict

        if upgraded:
            targets.upgrade_at = draw.randrange(1, ANSWERS)
        for blow in draw.choices(list(run.blows), k=draw.randint(1, 3)):
            attempt(blow)
        finished = any(attempt() for _ in range(4))
    print(seed, kind, way, place[:3], blows, "upgraded" * upgraded)
    tally.update(
        [
            "runs",
            f"runs: {way}",
            f"runs: {kind}",
            *(f"blow: {blow}" for blow in blows),
            *["server version changed"] * upgraded,
        ]
    )

    assert marked_processes(mark) == []
    assert "Traceback" not in run.said, run.said
    homes = [Path(env["PREFECT_HOME"]), *([server.folder] if server and way != "worker" else [])]
    everything = run.said.encode() + stored_bytes(tmp_path, *homes) + b"".join(objects(bucket).values())
    everything += stored_bytes(server.logs) + server.dump().encode() if server else b""
    assert TOKEN.encode() not in everything and urls["old"].split("/")[2].encode() not in everything

    result = load_run(run.place)
    if upgraded:  # refused on resuming, or failed at the end
        assert "PASS" not in result.overall.values()
        return
    assert finished, run.said
    if kind == "sweep":
        right = undisturbed("chat").answers.filter(run=1).select("case", "target", "accurate").rows()
        cells = {
            (case.case_id, name, cell.result == "1")
            for case in load_ledger(Location(run.place)).cases
            for name, cell in case.cells.items()
        }
        assert cells == set(right)
    else:
        assert result.gates.remove(gate="speed").equals(undisturbed(kind).gates.remove(gate="speed"))
    directory = RunDirectory.open(run.place)
    rows = [
        (*serials(encode(row)), (entry.config, int(row["id"][1:])))
        for entry in directory.manifest.receipts
        for row in directory.receipt(entry).get("cases", [])
    ]
    assert len(rows) == len(dict(rows)) == ANSWERS and dict(rows).items() <= targets.answered.items()
    assert kept <= dict(rows).keys()
    if kind == "decisions":  # a chat server may be given any number at once
        assert len(targets.answered) - ANSWERS <= IN_FLIGHT * len(blows)
    tally.update({"answers kept": ANSWERS, "answers in flight at a blow, asked again": len(targets.answered) - ANSWERS})
