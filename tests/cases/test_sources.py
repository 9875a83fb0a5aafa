"""Where data is looked for, what counts as pinned, and how bad files are refused."""

import subprocess
import sys
from pathlib import Path

import pytest

from dgem_matrix.datasets.lock import locked_file
from dgem_matrix.datasets.sources import PARQUET, Sources
from dgem_matrix.dgem.cases.builders import BUILDERS
from dgem_matrix.dgem.cases.calibration import FILE
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.engine.loader import load_matrix
from dgem_matrix.errors import InputError
from tests.support.command import SAMPLES
from tests.support.data import data_folder, write_parquet


@pytest.fixture(autouse=True)
def empty_surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / "cache"))


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_copies_come_before_a_checkout_and_that_before_the_cache(tmp_path):
    def found(**places):
        sources = Sources(**places)
        return sources.file("dgem", FILE).read_text(), sources.used[f"dgem/{FILE}"]["pinned"]

    locked_file("dgem", FILE).keep(b"cache")
    assert found() == ("cache", True)
    put(tmp_path / FILE, "here")
    assert found() == ("here", True)
    put(tmp_path / "checkout" / FILE, "checkout")
    assert found(dgem_repo=Path("checkout")) == ("checkout", True)
    put(tmp_path / "data" / "dgem" / FILE, "copy")
    assert found(data_dir=Path("data"), dgem_repo=Path("checkout")) == ("copy", False)
    put(tmp_path / "data" / "dgem" / FILE, "cache")
    assert found(data_dir=Path("data")) == ("cache", True)


def test_every_suite_that_reads_an_unpinned_file_is_named(tmp_path):
    (tmp_path / "jevbench").symlink_to(SAMPLES / "jevbench")
    sources, suites = Sources(tmp_path, SAMPLES / "dgem"), load_matrix("v2").suites
    for name in ("jev_native", "calibration", "jev_systemone"):
        build_cases(name, suites[name], tmp_path, sources)
    assert sources.unpinned_suites == {"jev_native", "jev_systemone"}


@pytest.mark.parametrize(
    ("suite", "repo"),
    [("xnli", "facebook/xnli"), ("jev_native", "fstandhartinger/jevbench"), ("decision_index", "ghchinoy/dgem")],
)
def test_missing_data_names_the_command_that_gets_it(suite, repo):
    with pytest.raises(InputError, match=f"is missing. Get it with: dgem-matrix fetch --repo {repo}\n"):
        BUILDERS[suite](Sources())


def test_a_mistyped_folder_is_not_passed_over():
    locked_file("dgem", FILE).keep(b"cache")
    with pytest.raises(InputError, match="--data-dir: nowhere is not a folder"):
        Sources(Path("nowhere")).file("dgem", FILE)
    with pytest.raises(InputError, match="--dgem-repo: nowhere is not a folder"):
        Sources(dgem_repo=Path("nowhere")).file("dgem", FILE)


def test_a_row_cannot_name_a_file_outside_its_dataset(tmp_path):
    put(tmp_path / "private.png", "")
    (tmp_path / "checkout").mkdir()
    for path in ("../private.png", str(tmp_path / "private.png")):
        with pytest.raises(InputError, match="outside the dataset"):
            Sources(dgem_repo=tmp_path / "checkout").file("dgem", path)


def test_bad_parquet_is_refused_with_its_file_and_cause(tmp_path):
    data = data_folder(tmp_path / "data [1]", None)
    pair = {"premise": "p", "hypothesis": "h", "label": 0}
    write_parquet(data / "xnli" / f"bg/test{PARQUET}", [pair, pair | {"label": -1}])
    write_parquet(data / "typed" / f"all/test{PARQUET}", [pair])
    write_parquet(data / "clinc150" / f"plus/validation{PARQUET}", [{"text": "t", "intent": 0}])
    put(data / "ragtruth" / f"data/train{PARQUET}", "not Parquet")
    for suite, cause in {
        "xnli": r"bg/test.*row 2.*no label",
        "typed": r"all/test.*workflow",
        "di_catchall": r"plus/validation.*metadata",
        "rag_dev": r"data/train.*not a Parquet file",
    }.items():
        with pytest.raises(InputError, match=cause):
            BUILDERS[suite](Sources(data))


def test_suites_without_parquet_do_not_load_polars():
    script = (
        "import sys; from dgem_matrix.registry import BUILDERS, Sources;"
        "BUILDERS['jev_native'](Sources(sys.argv[1])); sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, SAMPLES], check=False).returncode == 0
