import pytest

from dgem_matrix.engine.loader import load_matrix, matrix_of
from dgem_matrix.errors import StoreError
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import FOLDER, Journal
from dgem_matrix.store.manifest import Header, Manifest, Step


@pytest.fixture
def directory(tmp_path):
    manifest = Manifest(run_id="r", matrix=Header(matrix_version="v2", tier="T0", targets=[]))
    return RunDirectory.create(tmp_path / "run", manifest, load_matrix("v2"))


def test_a_changed_receipt_is_refused(directory):
    entry = directory.add_receipt(Step("s", "t"), "health", {"ok": False, "x": float("nan")}, 1)
    assert RunDirectory.open(directory.path).receipt(entry) == {"ok": False, "x": None}
    (directory.path / entry.path).write_text('{"ok": true}')
    with pytest.raises(StoreError, match="changed since"):
        directory.receipt(entry)


def test_the_run_keeps_its_matrix(directory):
    assert matrix_of(RunDirectory.open(directory.path)) == load_matrix("v2")


@pytest.mark.parametrize("name", ["../outside", "/outside"])
def test_no_path_leaves_the_directory(directory, name):
    with pytest.raises(StoreError, match="outside the run directory"):
        directory.read(name)


def test_a_journal_cut_at_any_byte_keeps_its_whole_lines(tmp_path):
    with Journal(tmp_path, "step", print) as journal:
        journal.add("a", {"text": "ж"})
        journal.add("b", {"text": "ж"})
    file = tmp_path / FOLDER / "step.jsonl"
    whole = file.read_bytes()
    for cut in range(len(whole) // 2, len(whole)):
        file.write_bytes(whole[:cut])
        with Journal(tmp_path, "step", print) as journal:
            journal.add("c", 1)
        with Journal(tmp_path, "step", print) as journal:
            assert journal.entries == {"a": {"text": "ж"}, "c": 1}
