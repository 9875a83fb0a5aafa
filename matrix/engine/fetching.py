"""Which dataset files `fetch` gets."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.datasets.lock import LockedFile, lock, locked_file
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.engine.loader import load_matrix, matrix_path
from dgem_matrix.errors import InputError


def files_of(repos: list[str] | None) -> list[LockedFile]:
    datasets = {entry["repo"]: name for name, entry in lock().items()}
    names = dict.fromkeys(datasets.get(repo, repo) for repo in repos or datasets)
    for name in names:
        if name not in lock():
            hint = inputs.suggest(name, [*datasets, *lock()])
            raise InputError(f"--repo: no dataset {name!r}{hint}; there are {', '.join(datasets)}")
    return [locked_file(name, path) for name in names for path in lock()[name]["files"]]


class _Unavailable(Exception):
    """Ends the building of a suite, one of whose files failed."""


class FetchingSources(Sources):
    """Fills the cache as the suites ask for files. Local copies are passed over, since the cache must do alone."""

    def __init__(self, fetch: Callable[[LockedFile], bool]) -> None:
        super().__init__()
        self._fetch = fetch

    def file(self, dataset: str, path: str) -> Path:
        if path not in lock()[dataset]["files"]:
            raise InputError(f"{dataset}/{path} is not a file that can be fetched")
        file = locked_file(dataset, path)
        if not self._fetch(file):
            raise _Unavailable
        return file.cached


def build_tiers(matrix_name: str, tiers: list[str], sources: Sources) -> None:
    matrix = load_matrix(matrix_name)
    if lacking := [tier for tier in tiers if tier not in matrix.tiers]:
        raise InputError(f"matrix {matrix.version} has no tier {lacking[0]!r}; it has {', '.join(matrix.tiers)}")
    for name in dict.fromkeys(name for tier, names in matrix.tiers.items() if tier in tiers for name in names):
        with suppress(_Unavailable):
            build_cases(name, matrix.suites[name], matrix_path(matrix_name), sources)
