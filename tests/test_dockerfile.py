"""The Dockerfile's own commands, run without a container engine, and the `fetch --tier` that fills the image."""

import copy
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from dgem_matrix.datasets import lock as locks
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.cases import vision
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_target
from tests.support.command import executable
from tests.support.data import data_folder
from tests.support.scripted import scripted

LINES = (Path(__file__).parents[1] / "Dockerfile").read_text().replace("\\\n", "").splitlines()


def instructions(name):
    return [line.removeprefix(f"{name} ") for line in LINES if line.startswith(f"{name} ")]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves samples, so the lock file's hashes are set aside. The sweep is cut short to keep the test quick."""
    data, datasets, scenes = data_folder(tmp_path / "data", None), copy.deepcopy(locks.lock()), vision.sweep()[:3]
    for entry in datasets.values():
        entry["files"] = {path: {} for path in entry["files"]}
    folders = {entry["revision"]: data / name for name, entry in datasets.items()}

    def answer(request):
        revision, path = re.search(f"/({'|'.join(folders)})/(.+)", request.path).groups()
        return (200, (folders[revision] / path).read_bytes()) if (folders[revision] / path).exists() else (404, b"")

    monkeypatch.setattr(locks, "lock", lambda: datasets)
    monkeypatch.setattr(vision, "sweep", lambda: scenes)
    monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    with scripted(answer) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("DGEM_MATRIX_GITHUB_ENDPOINT", server.url)
        yield server


def test_the_image_is_pinned_not_root_and_keeps_no_secret():
    assert all(re.fullmatch(r"python:3\.\d+\.\d+-slim-\w+", base) for base in instructions("FROM"))
    assert int(instructions("USER")[-1].partition(":")[0]) > 0
    assert not instructions("ENTRYPOINT")
    assert "TOKEN" not in "".join(instructions("ENV") + instructions("ARG"))


def test_the_fetch_step_gets_just_what_t0_and_t1_read(mirror, offline_command, tmp_path, monkeypatch):
    step = shlex.split(instructions("RUN")[-1].partition(" dgem-matrix ")[2])
    with monkeypatch.context() as patch:
        patch.setenv("DGEM_MATRIX_DATA", str(tmp_path / "data"))  # copies must not leave the cache empty
        assert offline_command(*step).out.startswith("all files verified")
    assert len(list((tmp_path / "cache").rglob("*.png"))) == 3
    target = parse_target(f"prod={mirror.url}")
    plans = [make_plan(RunSettings(tier=tier, matrix="v2", dgem="none"), [target], False) for tier in ("T0", "T1")]
    assert len(mirror.seen) == len(plans[0].sources.used | plans[1].sources.used)
    assert all(case.images[0].is_file() for case in vision.vision(Sources(draw=False)))


def test_a_failed_file_fails_the_step_and_other_suites_are_still_tried(mirror, offline_command, tmp_path):
    (tmp_path / "data/dgem/benchmarks/calibration_suite.jsonl").unlink()
    result = offline_command("fetch", "--tier", "t0")
    assert result.code == 1
    assert "calibration_suite.jsonl: HTTP 404\n1 files failed" in result.out
    assert locks.locked_file("massive", "validation/ja.json.gz").cached.is_file()


def test_bad_tiers_are_refused(offline_command):
    assert offline_command("fetch", "--tier", "T0", "--repo", "xnli").code == 2
    assert "has no tier 'TC'" in offline_command("fetch", "--matrix", "v1", "--tier", "TC").err


@pytest.mark.parametrize(
    ("variables", "tier", "upload"),
    [({}, "T0", []), ({"MATRIX_TIER": "T1", "MATRIX_UPLOAD": "gs://b/a b"}, "T1", ["--upload", "gs://b/a b"])],
)
def test_the_default_command_names_runs_as_dgems_job_does(tmp_path, variables, tier, upload):
    executable(tmp_path / "dgem-matrix", "import json, sys; print(json.dumps(sys.argv[1:]))")
    env = variables | {"PATH": f"{tmp_path}:{os.defpath}"}
    args = json.loads(subprocess.check_output(json.loads(instructions("CMD")[0]), env=env))
    clock = re.fullmatch(rf"runs/20\d{{6}}-(\d{{4}})-{tier}", args.pop(6))[1]
    label = f"scheduled-{tier.lower()}-{clock}"
    assert args == ["run", "--tier", tier, "--label", label, "--out-dir", "--log-json", *upload]
