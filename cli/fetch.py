"""dgem-matrix fetch"""

import argparse
import sys

from dgem_matrix.cache import cache_folder
from dgem_matrix.cli.command import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from dgem_matrix.definition.base import TIERS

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


def execute(args: argparse.Namespace) -> int:
    import httpx
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    from dgem_matrix.client.retry import RetryPolicy
    from dgem_matrix.datasets.download import Downloader, NotFetched
    from dgem_matrix.datasets.lock import LockedFile
    from dgem_matrix.engine.fetching import FetchingSources, build_tiers, files_of
    from dgem_matrix.engine.loader import DEFAULT

    files = [] if args.tier else files_of(args.repo)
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
                position = f"{len(verified) + 1}" + (f"/{len(files)}" if files else "")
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
            build_tiers(args.matrix or DEFAULT, args.tier, FetchingSources(fetch))
    failures = list(verified.values()).count(False)
    print(f"{failures} files failed" if failures else "all files verified", f"(cache {cache_folder()})")
    return 1 if failures else 0


FETCH = Command("download and verify the pinned datasets", "--tier T0 T1", add_arguments, execute)
