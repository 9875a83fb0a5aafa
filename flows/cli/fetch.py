"""dgem-matrix fetch"""

import argparse
import sys

from dgem_matrix import inputs
from dgem_matrix.cases.lock import LockedFile, cache_folder, lock, locked_file
from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repo", nargs="*", action="extend", metavar="ID", help="such as facebook/xnli, or xnli; by default all"
    )


def _files(repos: list[str] | None) -> list[LockedFile]:
    datasets = {entry["repo"]: name for name, entry in lock().items()}
    names = dict.fromkeys(datasets.get(repo, repo) for repo in repos or datasets)
    for name in names:
        if name not in lock():
            hint = inputs.suggest(name, [*datasets, *lock()])
            raise InputError(f"--repo: no dataset {name!r}{hint}; there are {', '.join(datasets)}")
    return [locked_file(name, path) for name in names for path in lock()[name]["files"]]


def execute(args: argparse.Namespace) -> int:
    import httpx
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    from dgem_matrix.client.retry import RetryPolicy
    from dgem_matrix.datasets.download import Downloader, NotFetched

    files, failures = _files(args.repo), 0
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
        for number, file in enumerate(files, 1):
            progress.reset(bar, description=file.path)
            try:
                outcome = "downloaded" if downloader.fetch(file) else "in the cache"
                print(f"[{number}/{len(files)}] {file}: {outcome}", file=sys.stderr)
            except NotFetched as error:
                failures += 1
                print(f"FAIL {file}: {error}", flush=True)
    print(f"{failures} files failed" if failures else "all files verified", f"(cache {cache_folder()})")
    return 1 if failures else 0
