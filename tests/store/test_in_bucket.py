"""Runs in a bucket and uploads, step by step with no flow around them."""

import json
from contextlib import aclosing
from pathlib import Path

import pytest

from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.events import Events
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.location import Location
from dgem_matrix.store.upload import upload
from tests.support.bucket import FORBIDDEN, object_creator, object_name
from tests.support.scripted import own_matrix, says_yes, scripted


@pytest.fixture
def target():
    with scripted(says_yes) as server:
        yield server


@pytest.fixture
def sitting(target, bucket, tmp_path, monkeypatch):
    """Runs some of three repeats of 5 cases on a named machine, and returns the undelivered directory."""

    async def run(machine, repeats, after_step=lambda step: None, **settings):
        monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / machine))
        settings = {"out_dir": f"{bucket}/run", "matrix": str(own_matrix(tmp_path, cases=5, runs=3))} | settings
        plan = make_plan(RunSettings(tier="T1", **settings), [parse_target(f"a={target.url}")])
        with open_run(plan) as directory:
            async with aclosing(Session(plan, directory, Events("run"))) as session:
                await session.greet("a")
                for step in plan.steps:
                    if step.suite == "items" and step.run in repeats:
                        await session.run_step(step, last_attempt=True)
                        after_step(step)
        return directory

    return run


def repeats_in(location):
    directory = RunDirectory.open(location)
    receipts = directory.manifest.receipts
    return sorted(entry.run for entry in receipts if directory.receipt(entry) and entry.suite == "items")


async def test_another_machine_goes_on_from_the_bucket(sitting, front, bucket, target):
    found = []
    await sitting("first", [1, 2], lambda step: found.append(repeats_in(f"{bucket}/run")), run_id="chosen")
    assert found == [[1], [1, 2]]
    sent = set()
    for request in filter(object_name, front.seen):
        sent.add(name := object_name(request).rpartition("/")[2])
        if name == "manifest.json":
            manifest = json.loads(request.content.split(b"\n\n")[2].rpartition(b"\n--")[0])
            assert {entry["path"] for entry in manifest["receipts"]} | {"matrix.used.json"} <= sent
    with pytest.raises(InputError, match="already holds a run"):
        await sitting("second", [])
    directory = await sitting("second", [1, 2, 3], resume=True)
    directory.deliver()
    assert (len(target.posts), repeats_in(f"{bucket}/run"), directory.path.exists()) == (15, [1, 2, 3], False)
    assert (directory.manifest.run_id, str(directory.location)) == ("chosen", f"{bucket}/run")
    assert not any(name.startswith(".") for name in directory.location.files())


async def test_a_failing_bucket_loses_nothing(sitting, front, bucket, target):
    def bucket_fails(step):
        front.rule = lambda request: FORBIDDEN

    directory = await sitting("first", [1, 2], bucket_fails)
    with pytest.raises(StoreError, match=f"Forbidden.*kept in {directory.path}"):
        directory.deliver()
    front.rule = lambda request: None
    assert (repeats_in(directory.path), repeats_in(f"{bucket}/run")) == ([1, 2], [1])
    await sitting("second", [3], resume=True)
    (await sitting("first", [1, 2, 3], resume=True)).deliver()
    assert (len(target.posts), repeats_in(f"{bucket}/run")) == (15, [1, 2, 3])


async def test_a_journal_stays_for_its_own_run_only(sitting, bucket):
    directory = await sitting("first", [1])
    with Journal(directory.path, "step", print) as journal:
        journal.add("paid for", 1)
    directory.deliver()
    await sitting("first", [], resume=True)
    assert (directory.path / ".journal/step.jsonl").exists()
    other = await sitting("second", [], out_dir=f"{bucket}/other")
    for name in other.location.files():
        (directory.location / name).write((other.location / name).read())
    resumed = await sitting("first", [], resume=True)
    assert repeats_in(resumed.location) == [] and not (directory.path / ".journal/step.jsonl").exists()


async def test_a_receipt_damaged_in_the_bucket_is_asked_again(sitting, bucket, target):
    (await sitting("first", [1])).deliver()
    Location(f"{bucket}/run/items__a__r1.json").write(b"{}")
    with pytest.raises(StoreError, match=f"{bucket}/run/items__a__r1.json: changed"):
        repeats_in(f"{bucket}/run")
    await sitting("first", [1], resume=True)
    assert (len(target.posts), repeats_in(f"{bucket}/run")) == (10, [1])


async def test_an_account_that_only_creates_objects_can_upload(sitting, front, bucket, target, tmp_path):
    front.rule = lambda request: FORBIDDEN
    with pytest.raises(InputError, match="cannot write"):
        await sitting("first", [1], out_dir=tmp_path / "run", upload=bucket)
    assert target.seen == []
    front.rule = object_creator(front)
    directory = await sitting("first", [1], out_dir=tmp_path / "run", upload=bucket)
    for name in ("summary.json", "report.md", "z/page.html", ".journal/step.jsonl", ".x.partial"):
        directory.write(name, b"{}")
    assert upload(directory, bucket) == Location(bucket) / "run"
    assert [name.partition("/run/")[2] for name in front.written[1:]] == [
        *("health__a__r1.json", "items__a__r1.json", "matrix.used.json", "report.md", "z/page.html"),
        *("manifest.json", "summary.json"),
    ]
    with pytest.raises(StoreError, match=f"upload failed.*kept in {tmp_path}/run"):
        upload(directory, bucket)


async def test_an_upload_replaces_no_other_run(sitting, bucket, tmp_path):
    upload(await sitting("first", [1], out_dir=tmp_path / "a/run", upload=bucket), bucket)
    with pytest.raises(InputError, match="would replace another run"):
        await sitting("second", [1], out_dir=tmp_path / "b/run", upload=bucket)
    upload(await sitting("first", [2], out_dir=tmp_path / "a/run", upload=bucket, resume=True), bucket)
    assert repeats_in(f"{bucket}/run") == [1, 2]


@pytest.fixture
async def locked(sitting, offline_command, bucket, monkeypatch):
    """A run whose receipt of answers is in the bucket and no longer here."""
    await sitting("first", [1], out_dir="run")
    monkeypatch.setenv("DGEM_MATRIX_BUCKET", bucket.removeprefix("gs://"))
    receipt = Path("run/items__a__r1.json")
    assert "no receipt" in offline_command("lock-receipts", "run").out
    assert offline_command("lock-receipts", "run", "--min-bytes", receipt.stat().st_size).code == 0
    receipt.unlink()
    return json.loads(Path("run/receipts.lock.json").read_text())


def test_locked_receipts_come_back(locked, offline_command, bucket):
    assert locked["schema"] == "dgem.receipts.lock/v1"
    assert Location(bucket).files() == [f"receipts/{locked['run_id']}/items__a__r1.json"]
    report = offline_command("report", "run")
    assert report.code == 1 and "dgem-matrix fetch-receipts run" in report.err
    assert offline_command("fetch-receipts", "run").out == "1 receipt restored and verified in run\n"
    assert offline_command("fetch-receipts", "run").out.startswith("0 receipts")
    assert repeats_in("run") == [1]


def test_a_wrong_receipt_is_neither_fetched_nor_replaced(locked, offline_command):
    stored = Location(locked["location"]) / "items__a__r1.json"
    stored.write(b"{}")
    result = offline_command("fetch-receipts", "run")
    assert result.code == 1 and "SHA-256" in result.err and not Path("run/items__a__r1.json").exists()
    (stored.parent / "health__a__r1.json").write(b"{}")
    assert "a different receipt" in offline_command("lock-receipts", "run", "--min-bytes", 0).err


def test_no_locked_path_leaves_the_run_directory(locked, offline_command, tmp_path):
    Path("run/link").symlink_to(tmp_path)
    for path in ("../out.json", str(tmp_path / "out.json"), "link/out.json", "."):
        Path("run/receipts.lock.json").write_text(json.dumps(locked | {"files": [locked["files"][0] | {"path": path}]}))
        result = offline_command("fetch-receipts", "run")
        assert result.code == 2 and "outside" in result.err
