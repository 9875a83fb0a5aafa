"""dgem-matrix fetch-receipts"""

import argparse
import os
from pathlib import Path

from dgem_matrix.errors import InputError
from dgem_matrix.store.location import Location
from dgem_matrix.store.receipts_lock import fetch_receipts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", help="a run directory on this machine")
    parser.add_argument("--bucket", metavar="NAME", help="by default DGEM_MATRIX_BUCKET")


def folder_and_bucket(args: argparse.Namespace) -> tuple[Path, str]:
    if Location(args.run_dir).is_bucket:
        raise InputError("this takes a run directory on this machine; `report` reads one in a bucket as it is")
    if not (bucket := args.bucket or os.environ.get("DGEM_MATRIX_BUCKET")):
        raise InputError("no bucket: give --bucket NAME, or set DGEM_MATRIX_BUCKET")
    return Path(args.run_dir), bucket


def execute(args: argparse.Namespace) -> int:
    print(f"{fetch_receipts(*folder_and_bucket(args))} receipt(s) restored and verified in {args.run_dir}")
    return 0
