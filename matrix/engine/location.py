"""Which directory a run writes."""

import itertools
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError, before_any_request
from dgem_matrix.store.directory import MANIFEST, read_manifest
from dgem_matrix.store.ledger import LEDGER, is_sweep, load_ledger
from dgem_matrix.store.location import Location

RUNS, SWEEPS = Path("benchmarks/runs"), Path("benchmarks/sweeps")
_OUTPUTS = ("summary.json", "report.md", "report.html", "junit.xml", "comment.md", "matrix.csv")


def _is_dated(settings: RunSettings) -> bool:
    """Otherwise its folder is named after the second in which it starts."""
    return settings.command == "run" or bool(settings.label)


def run_id(settings: RunSettings, tier: str, location: Location | None = None) -> str:
    if location and not _is_dated(settings):
        return location.name
    return settings.run_id or f"{datetime.now(UTC):%Y%m%d}-{settings.label or tier.lower()}"


def _new_folder(under: Path, suffix: str) -> Location:
    """Creating it claims it, so two runs in one second get one each."""
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    try:
        under.mkdir(parents=True, exist_ok=True)
        for name in chain([stamp], (f"{stamp}-{number:02}" for number in itertools.count(2))):
            with suppress(FileExistsError):
                (under / (name + suffix)).mkdir()
                break
    except OSError as error:
        raise InputError(f"cannot write to {under}: {error.strerror}") from None
    return Location(under / (name + suffix))


def _has_more_to_ask(location: Location) -> bool:
    if is_sweep(location):
        return load_ledger(location).has_gaps
    manifest = read_manifest(location)
    header = manifest.header
    return not header.finished or bool(manifest.failures or header.stopped_early) or header.mode == "record"


def _default(settings: RunSettings, tier: str) -> Location:
    """Only the latest run is resumed: an older or a complete one would give old answers as new ones."""
    under, suffix = (SWEEPS, "") if settings.command == "sweep" else (RUNS, f"-{settings.command}")
    pattern = f"{'[0-9]' * 8}-{settings.label or tier.lower()}" if _is_dated(settings) else f"[0-9]*{suffix}"
    if settings.resume and not settings.run_id:
        started = [file.parent for name in (MANIFEST, LEDGER) for file in under.glob(f"{pattern}/{name}")]
        if started and _has_more_to_ask(Location(max(started))):
            return Location(max(started))
        if not _is_dated(settings):
            raise InputError(f"nothing to resume in {under}: name it with --out-dir, or leave out --resume")
    return Location(under / run_id(settings, tier)) if _is_dated(settings) else _new_folder(under, suffix)


def run_location(settings: RunSettings, tier: str = "T1") -> Location:
    location = Location(settings.out_dir) if settings.out_dir else _default(settings, tier)
    with before_any_request():
        held = "sweep" if is_sweep(location) else "run" if (location / MANIFEST).exists() else None
        if held and not (settings.resume and (held == "sweep") == (settings.command == "sweep")):
            raise InputError(
                f"{location} already holds a {held}: add --resume to go on with it, or give another --out-dir"
            )
        if not held and (taken := next((name for name in _OUTPUTS if (location / name).exists()), None)):
            raise InputError(f"{location} already holds a {taken}: give another --out-dir")
    return location
