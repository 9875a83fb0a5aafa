"""receipts.lock.json: the receipts of a committed run that are kept in a bucket, being too large for a repository."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from dgem_matrix import inputs, jsonio, limits
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store.location import SCHEME, Location, inside
from dgem_matrix.store.manifest import Record

LOCK = "receipts.lock.json"
LARGE = 2_000_000


class LockedFile(Record):
    path: str
    bytes: int
    sha256: str


class Lock(Record):
    format: Literal["dgem.receipts.lock/v1"] = Field("dgem.receipts.lock/v1", alias="schema")
    run_id: str | None = None
    location: str | None = None  # for people; the caller names the bucket
    note: str | None = None
    files: list[LockedFile]


def read_lock(folder: Path) -> Lock:
    return inputs.read_document(folder / LOCK, Lock, 16 * limits.MIB)


def is_locked(folder: Path, name: str) -> bool:
    return (folder / LOCK).exists() and any(file.path == name for file in read_lock(folder).files)


def _shelf(bucket: str, run_id: str) -> Location:
    return Location(SCHEME + bucket.removeprefix(SCHEME)) / "receipts" / run_id


def fetch_receipts(folder: Path, bucket: str) -> int:
    """Returns how many were downloaded. Nothing is written before its size and hash are checked."""
    lock = read_lock(folder)
    try:
        shelf = _shelf(bucket, lock.run_id or Location(folder).name)
        wanted = [(file, shelf / file.path, Location(inside(folder, file.path))) for file in lock.files]
    except StoreError as error:
        raise InputError(f"{folder / LOCK}: {error}") from None
    restored = 0
    for file, source, here in wanted:
        if here.exists() and jsonio.sha256(here.read()) == file.sha256:
            continue
        data = source.read()
        if (len(data), jsonio.sha256(data)) != (file.bytes, file.sha256):
            raise StoreError(f"{source}: its size or SHA-256 is not the one in {LOCK}")
        here.write(data)
        restored += 1
    return restored


def lock_receipts(folder: Path, run_id: str, receipts: dict[str, bytes], bucket: str) -> Lock:
    """Uploads the receipts, then adds them to the lock. Another run with the same id keeps its own."""
    lock = read_lock(folder) if (folder / LOCK).exists() else Lock.model_validate({"run_id": run_id, "files": []})
    shelf = _shelf(bucket, lock.run_id or Location(folder).name)
    files = {file.path: file for file in lock.files}
    for name, data in receipts.items():
        if not (shelf / name).exists():
            (shelf / name).write(data)
        elif (shelf / name).read() != data:
            raise StoreError(f"{shelf / name} already holds a different receipt, which another lock may list")
        files[name] = LockedFile(path=name, bytes=len(data), sha256=jsonio.sha256(data))
    lock.files, lock.location = list(files.values()), str(shelf)
    lock.note = lock.note or "Restore these files with: dgem-matrix fetch-receipts RUN_DIR --bucket NAME"
    (Location(folder) / LOCK).write(jsonio.encode(lock.model_dump(by_alias=True), indent=2) + b"\n")
    return lock
