"""The copy on this machine that a run works in, and how an interrupted one is taken up."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dgem_matrix import jsonio
from dgem_matrix.cache import cache_folder
from dgem_matrix.errors import InputError, before_any_request
from dgem_matrix.store import journal
from dgem_matrix.store.directory import MANIFEST, RunDirectory, read_manifest
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Manifest


def working_path(location: Location) -> Path:
    if not location.is_bucket:
        return Path(str(location))
    return cache_folder().absolute() / "runs" / f"{location.name[:100]}-{jsonio.fingerprint(str(location))}"


@contextmanager
def held(location: Location) -> Iterator[Path]:
    """The working path, which no other run or sweep may write to meanwhile."""
    path = working_path(location)
    scratch = path / journal.FOLDER
    lock = FileLock(scratch / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {location}") from None
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
    try:
        if location.is_bucket:
            with before_any_request():
                location.check_writable()
        yield path
    finally:
        with suppress(OSError):
            (scratch / "lock").unlink()
            scratch.rmdir()  # only if no journal is left
            if location.is_bucket:
                path.rmdir()  # only if nothing was written, or all of it was delivered
        lock.release()


def clear(path: Path) -> None:
    """Of a run that the bucket no longer holds. The lock, which the caller has, stays."""
    for file in path.rglob("*"):
        if file.is_file() and file.name != "lock":
            file.unlink()


def is_same_run(one: Manifest, other: Manifest) -> bool:
    return (one.id, one.created) == (other.id, other.created)


def _same_servers(one: Manifest, other: Manifest) -> bool:
    pairs = zip(one.header.targets, other.header.targets, strict=True)
    return all(a.health == b.health for a, b in pairs if a.health and b.health)


def _add_unsent(directory: RunDirectory, local: Manifest) -> None:
    for target, here in zip(directory.manifest.header.targets, local.header.targets, strict=True):
        target.health = target.health or here.health
        if here.health_at_end not in ({}, here.health):  # a change that this machine saw stays on record
            target.health_at_end = here.health_at_end
    for entry in local.receipts:
        if directory.entry(entry.step) is None and directory.holds(entry.path, entry.sha256):
            directory.write(entry.path, directory.read(entry.path))
            directory.forget(entry.step)
            directory.manifest.receipts.append(entry)


def resume(location: Location) -> RunDirectory | None:
    """The run as the bucket has it, with what only this machine has. None if neither has one."""
    if not location.is_bucket:
        return RunDirectory.open(location) if (location / MANIFEST).exists() else None
    path = working_path(location)
    local = read_manifest(Location(path)) if (path / MANIFEST).exists() else None
    manifest = read_manifest(location) if (location / MANIFEST).exists() else local
    if local and manifest and not (is_same_run(local, manifest) and _same_servers(local, manifest)):
        local = None
    if local is None:
        clear(path)
    if manifest is None:
        return None
    directory = RunDirectory(path, manifest, location)
    directory.download()
    if local:
        _add_unsent(directory, local)
    return directory
