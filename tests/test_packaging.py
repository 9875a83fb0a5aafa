import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = {"matrix": "", "cli": "cli/", "flows": "flows/", "tasks": "tasks/", "deployments": "deployments/"}


def test_the_wheel_holds_every_file_under_one_namespace(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    expected = {
        f"dgem_matrix/{prefix}{file.relative_to(tmp_path / folder)}"
        for folder, prefix in FOLDERS.items()
        for file in (tmp_path / folder).rglob("*")
        if file.is_file()
    }
    subprocess.run([Path(sys.executable).with_name("uv"), "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_quick_commands_import_nothing_heavy():
    script = """
import sys
from dgem_matrix.cli.main import main
main(["list"])
main(["run", "--matrix", "builtin", "--tier", "T1", "--target", "a=http://127.0.0.1:9", "--plan"])
print(sorted({"prefect", "polars", "scipy", "aiohttp", "gcsfs"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")
