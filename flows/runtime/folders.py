"""Where a run keeps what is no part of its result: locks, and the embedded server's database."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from dgem_matrix.errors import InputError

RESULTS = "task-results"  # of the embedded server's runs, in `own_folder`
_DEFAULTS = {"PREFECT_HOME": "~/.prefect", "DGEM_MATRIX_CACHE": "~/.cache/dgem-matrix"}


def _folder(variable: str) -> Path:
    return Path(os.environ.get(variable) or _DEFAULTS[variable]).expanduser().absolute()


def _is_usable(variable: str) -> bool:
    """A cache may be read-only, as in an image that holds its datasets."""
    with suppress(OSError, RuntimeError):
        _folder(variable).mkdir(parents=True, exist_ok=True)
        return variable == "DGEM_MATRIX_CACHE" or os.access(_folder(variable), os.W_OK)
    return False


def use_writable_folders() -> None:
    """A container's user often has no home. Its runs then keep these files only while they last."""
    for variable in _DEFAULTS:
        if _is_usable(variable):
            continue
        if os.environ.get(variable):
            raise InputError(f"{variable} names a folder that cannot be written: {os.environ[variable]}")
        os.environ[variable] = tempfile.mkdtemp(prefix="dgem-matrix-")
        atexit.register(shutil.rmtree, os.environ[variable], ignore_errors=True)


def own_folder() -> Path:
    folder = _folder("PREFECT_HOME") / "dgem-matrix"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
