"""dgem-matrix lock-receipts"""

import argparse

from dgem_matrix.events import printable
from dgem_matrix.flows.cli import fetch_receipts
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.receipts_lock import LARGE, LOCK, is_locked, lock_receipts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    fetch_receipts.add_arguments(parser)
    parser.add_argument("--min-bytes", type=int, default=LARGE, metavar="N", help=f"the least size (default {LARGE})")


def execute(args: argparse.Namespace) -> int:
    folder, bucket = fetch_receipts.folder_and_bucket(args)
    directory = RunDirectory.open(folder)
    large = {
        entry.path: data
        for entry in directory.manifest.receipts
        if directory.file(entry.path).exists() or not is_locked(folder, entry.path)
        if len(data := directory.read(entry.path, entry.sha256)) >= args.min_bytes
    }
    if not large:
        print(f"no receipt in {folder} has {args.min_bytes} bytes or more")
        return 0
    lock = lock_receipts(folder, directory.manifest.run_id, large, bucket)
    lines = [f"{len(large)} receipt(s) are in {lock.location} and listed in {folder / LOCK}:"]
    print("\n".join(map(printable, lines + [f"  {name}" for name in large])))
    return 0
