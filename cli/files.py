"""The commands on matrix files and large receipts: list, schema, fetch-receipts and lock-receipts."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from dgem_matrix.cli.command import Command
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable


def _list(args: argparse.Namespace) -> int:
    from dgem_matrix.engine.loader import DEFAULT, load_matrix

    matrix = load_matrix(args.matrix or DEFAULT)
    for tier, names in matrix.tiers.items():
        print(f"{tier}{' (needs --confirm)' if tier in matrix.confirm_required else ''}: {', '.join(names)}")
    print()
    width = max(map(len, matrix.suites))
    for name, suite in matrix.suites.items():
        frozen = "frozen" if suite.frozen else ""
        print(f"{name:{width}}  {suite.kind:14}  {frozen:6}  {printable(suite.description)}".rstrip())
    return 0


def schema_text(name: str) -> str:
    from dgem_matrix.cases.files import CaseEntry
    from dgem_matrix.cases.golden.entry import golden_entry
    from dgem_matrix.cases.records import NOTES
    from dgem_matrix.engine.loader import matrix_schema
    from dgem_matrix.engine.targets import Config
    from dgem_matrix.store.ledger import Ledger
    from dgem_matrix.store.summary import Summary

    read: dict[str, Any] = {"case": CaseEntry, "golden-case": golden_entry(), "models": Config, "summary": Summary}
    if name == "matrix":
        schema = matrix_schema()
    else:
        schema = read[name].model_json_schema() if name in read else Ledger.model_json_schema(mode="serialization")
    if name.endswith("case"):  # the readers take these before the model sees a case
        schema["properties"] = {key: {} for key in ("id", *NOTES)} | schema["properties"]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


def _schema_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", choices=["matrix", "case", "golden-case", "models", "ledger", "summary"], help="its kind"
    )


def _schema(args: argparse.Namespace) -> int:
    print(schema_text(args.file), end="")
    return 0


def _receipts_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", help="a run directory on this machine")
    parser.add_argument("--bucket", metavar="NAME", help="by default DGEM_MATRIX_BUCKET")


def _folder_and_bucket(args: argparse.Namespace) -> tuple[Path, str]:
    if args.run_dir.startswith("gs:"):
        raise InputError("this takes a run directory on this machine; `report` reads one in a bucket as it is")
    if not (bucket := args.bucket or os.environ.get("DGEM_MATRIX_BUCKET")):
        raise InputError("no bucket: give --bucket NAME, or set DGEM_MATRIX_BUCKET")
    return Path(args.run_dir), bucket


def _fetch_receipts(args: argparse.Namespace) -> int:
    from dgem_matrix.store.receipts_lock import fetch_receipts
    from dgem_matrix.text import counted

    print(f"{counted(fetch_receipts(*_folder_and_bucket(args)), 'receipt')} restored and verified in {args.run_dir}")
    return 0


def _lock_arguments(parser: argparse.ArgumentParser) -> None:
    from dgem_matrix.store.receipts_lock import LARGE

    _receipts_arguments(parser)
    parser.add_argument("--min-bytes", type=int, default=LARGE, metavar="N", help=f"the least size (default {LARGE})")


def _lock_receipts(args: argparse.Namespace) -> int:
    from dgem_matrix.store.directory import RunDirectory
    from dgem_matrix.store.receipts_lock import LOCK, is_locked, lock_receipts
    from dgem_matrix.text import counted

    folder, bucket = _folder_and_bucket(args)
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
    lines = [f"{counted(len(large), 'receipt')} put in {lock.location} and listed in {folder / LOCK}:"]
    print("\n".join(map(printable, lines + [f"  {name}" for name in large])))
    return 0


LIST = Command("show a matrix's tiers and suites", "--matrix builtin", lambda parser: None, _list)
SCHEMA = Command("print the JSON Schema of a kind of file, for editors", "matrix", _schema_arguments, _schema)
FETCH_RECEIPTS = Command(
    "restore the receipts that a run keeps in a bucket",
    "RUN_DIR --bucket my-bucket",
    _receipts_arguments,
    _fetch_receipts,
)
LOCK_RECEIPTS = Command(
    "put a run's large receipts in a bucket, and list them in a lock file",
    "RUN_DIR --bucket my-bucket",
    _lock_arguments,
    _lock_receipts,
)
