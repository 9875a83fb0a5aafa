"""What a release wrote opens in every later one. The samples are never regenerated; a new format gets a new folder."""

import shutil
from pathlib import Path

from dgem_matrix.flows.api import load_run
from tests.support.command import SAMPLES, read_json
from tests.support.scripted import own_matrix


def test_a_run_and_its_reference_of_format_1(offline_command, tmp_path):
    shutil.copytree(SAMPLES / "format-1/run", "run")
    assert offline_command("trends", "--source=run", "--out=trends").code == 0
    assert read_json("trends/trends.json")["runs"][0]["overall"] == {"prod": "FAIL"}
    run = load_run("run")
    assert (run.overall, run.answers.height, run.changed.height) == ({"prod": "FAIL"}, 48, 12)
    assert '{"n":3}' in offline_command("diff", "run").out
    call = ["--tier=T1", f"--matrix={own_matrix(tmp_path, cases=12)}", "--target=a=http://127.0.0.1:9", "--plan"]
    assert "would block a drop" in offline_command("run", *call, "--reference=run/reference.used.json").out


def test_a_ledger_of_format_1(offline_command):
    shutil.copytree(SAMPLES / "format-1/sweep", "sweep")
    assert "Never." in offline_command("report", "sweep").out
    assert Path("sweep/matrix.csv").read_text() == "case_id,a,b,class\nwindow,1,0,fragile\n"
