"""dgem-matrix fetch"""

import argparse
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases.lock import LockedFile, cache_folder, lock, locked_file
from dgem_matrix.cases.sources import Sources
from dgem_matrix.definition.loader import DEFAULT, load_matrix, matrix_path
from dgem_matrix.definition.model import TIERS
from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--repo", nargs="*", action="extend", metavar="ID", help="such as facebook/xnli, or xnli; by default all")
    add(
        "--tier",
        nargs="+",
        action="extend",
        type=str.upper,
        choices=TIERS,
        help="get just the files that these tiers read, and draw their images",
    )


def _files(repos: list[str] | None) -> list[LockedFile]:
    datasets = {entry["repo"]: name for name, entry in lock().items()}
    names = dict.fromkeys(datasets.get(repo, repo) for repo in repos or datasets)
    for name in names:
        if name not in lock():
            hint = inputs.suggest(name, [*datasets, *lock()])
            raise InputError(f"--repo: no dataset {name!r}{hint}; there are {', '.join(datasets)}")
    return [locked_file(name, path) for name in names for path in lock()[name]["files"]]


class _Unavailable(Exception):
    """Ends the building of a suite, one of whose files failed."""


class _FetchingSources(Sources):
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


def _build_tiers(matrix_name: str, tiers: list[str], sources: Sources) -> None:
    from dgem_matrix.cases.catalog import build_cases

    matrix = load_matrix(matrix_name)
    if lacking := [tier for tier in tiers if tier not in matrix.tiers]:
        raise InputError(f"matrix {matrix.version} has no tier {lacking[0]!r}; it has {', '.join(matrix.tiers)}")
    for name in dict.fromkeys(name for tier, names in matrix.tiers.items() if tier in tiers for name in names):
        with suppress(_Unavailable):
            build_cases(name, matrix.suites[name], matrix_path(matrix_name), sources)


def execute(args: argparse.Namespace) -> int:
    import httpx
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    from dgem_matrix.client.retry import RetryPolicy
    from dgem_matrix.datasets.download import Downloader, NotFetched

    files = [] if args.tier else _files(args.repo)
    verified: dict[LockedFile, bool] = {}
    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), DownloadColumn())
    progress = Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not console.is_terminal
    )
    bar = progress.add_task("", total=None)
    with httpx.Client() as client, progress:
        downloader = Downloader(
            client,
            RetryPolicy.from_environment(),
            on_bytes=lambda received, size: progress.update(bar, completed=received, total=size),
            on_wait=lambda cause, seconds: print(f"  {cause}; trying again in {seconds:.0f} s", file=sys.stderr),
        )

        def fetch(file: LockedFile) -> bool:
            if file not in verified:
                progress.reset(bar, description=file.path)
                position = f"{len(verified) + 1}" + f"/{len(files)}" * bool(files)
                try:
                    outcome = "downloaded" if downloader.fetch(file) else "in the cache"
                    print(f"[{position}] {file}: {outcome}", file=sys.stderr)
                    verified[file] = True
                except NotFetched as error:
                    print(f"FAIL {file}: {error}", flush=True)
                    verified[file] = False
            return verified[file]

        for file in files:
            fetch(file)
        if args.tier:
            _build_tiers(args.matrix or DEFAULT, args.tier, _FetchingSources(fetch))
    failures = list(verified.values()).count(False)
    print(f"{failures} files failed" if failures else "all files verified", f"(cache {cache_folder()})")
    return 1 if failures else 0
