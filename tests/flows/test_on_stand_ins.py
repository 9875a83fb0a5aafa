"""Published matrices against the simulated server."""

import pytest

from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings
from tests.support.command import SAMPLES, gates, read_json


@pytest.mark.slow
def test_the_demo_shows_one_pass_and_one_fail(command):
    result = command("demo", "--out-dir", "run")
    assert result.code == 0 and result.verdicts == {"unchanged": "PASS", "regressed": "FAIL"}
    assert "new: FAIL. tools: streamed tool calls arrive as text" in result.err


@pytest.fixture
def t0(command, real_data, tmp_path, monkeypatch):
    (tmp_path / "massive").symlink_to(real_data / "massive")
    (tmp_path / "dgem").symlink_to(SAMPLES / "dgem")
    monkeypatch.setenv("DGEM_MATRIX_DATA", str(tmp_path))

    def run(**settings):
        with running(key_for("v2"), Settings(speed=0, **settings)) as server:
            return command("run", "--matrix", "v2", "--tier", "T0", "--target", f"a={server.url}", "--out-dir", "run")

    return run


@pytest.mark.parametrize("generation", ["0.3", "later"])
def test_t0_of_v2_on_real_massive(t0, generation):
    assert t0(generation=generation, rate_limit=0.1).verdicts == {"a": "PASS"}
    assert list(gates("run", "a"))[:5] == ["health", "contract", "calibration", "massive_spot", "coverage"]
    assert len(read_json("run/contract__a__r1.json")["cases"]) == 20
    rows = read_json("run/massive_spot__a__r1.json")["cases"]
    assert (len(rows), rows[0]["id"], rows[0]["K"]) == (100, "massive_spot-ru-000", 20)
    assert read_json("run/manifest.json")["matrix"]["data"]["massive/validation/ru.json.gz"]["pinned"] is False


def test_garbled_text_fails_t0(t0):
    assert t0(garble=True).code == 1
    assert [gates("run", "a")[gate]["verdict"] for gate in ("contract", "massive_spot")] == ["FAIL", "FAIL"]
