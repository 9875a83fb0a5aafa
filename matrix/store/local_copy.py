"""The copy on this machine that a run in a bucket works in, and how an interrupted one is taken up."""

import secrets
from pathlib import Path

from dgem_matrix import jsonio
from dgem_matrix.cases.lock import cache_folder
from dgem_matrix.store.directory import MANIFEST, RunDirectory, read_manifest
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Manifest


def working_path(location: Location) -> Path:
    if not location.is_bucket:
        return Path(str(location))
    return cache_folder().absolute() / "runs" / f"{location.name[:100]}-{jsonio.fingerprint(str(location))}"


def clear(path: Path) -> None:
    """Of a run that the bucket no longer holds. The lock, which the caller has, stays."""
    for file in path.rglob("*"):
        if file.is_file() and file.name != "lock":
            file.unlink()


def is_same_run(one: Manifest, other: Manifest) -> bool:
    return (one.address_salt, one.created) == (other.address_salt, other.created)


def _same_servers(one: Manifest, other: Manifest) -> bool:
    pairs = zip(one.matrix.targets, other.matrix.targets, strict=True)
    return all(a.health == b.health for a, b in pairs if a.health and b.health)


def _add_unsent(directory: RunDirectory, local: Manifest) -> None:
    for target, here in zip(directory.manifest.matrix.targets, local.matrix.targets, strict=True):
        target.health = target.health or here.health
        if here.health_at_end not in ({}, here.health):  # a change that this machine saw stays on record
            target.health_at_end = here.health_at_end
    for entry in local.receipts:
        if directory.entry(entry.step) is None and directory.holds(entry.path, entry.sha256):
            directory.write(entry.path, directory.read(entry.path))
            directory.forget(entry.step)
            directory.manifest.receipts.append(entry)


def take_up(location: Location) -> RunDirectory | None:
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
    manifest.key = secrets.token_hex(8)  # a shared cache may call a step done whose receipt never reached the bucket
    return directory
