"""Starting a run directory, or taking up one that was interrupted."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from dgem_matrix import jsonio
from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError, StoreError, before_any_request
from dgem_matrix.store import journal, local_copy, reference
from dgem_matrix.store.directory import MANIFEST, RunDirectory, read_manifest
from dgem_matrix.store.location import Location, refuse_to_replace
from dgem_matrix.store.manifest import DataFile, Header, Manifest, StepRecord, TargetEntry, now
from dgem_matrix.store.upload import check_upload
from dgem_matrix.suites.plan import Plan

RUNS = Path("benchmarks/runs")
OUTPUTS = ("summary.json", "report.md", "report.html", "junit.xml", "comment.md")


def _run_id(plan: Plan) -> str:
    return plan.settings.run_id or f"{datetime.now(UTC):%Y%m%d}-{plan.label}"


def run_location(plan: Plan) -> Location:
    """The directory that this run writes. Resuming finds the latest one with its label, whatever the date."""
    settings = plan.settings
    location = Location(settings.out_dir or RUNS / _run_id(plan))
    if settings.resume and not settings.out_dir and not settings.run_id:
        started = [Location(file.parent) for file in sorted(RUNS.glob(f"{'[0-9]' * 8}-{plan.label}/{MANIFEST}"))]
        # Yesterday's finished run is not today's: resuming it would give an old verdict as a new one.
        if started and not _is_complete(read_manifest(started[-1])):
            location = started[-1]
    with before_any_request():
        if not settings.resume and (location / MANIFEST).exists():
            raise InputError(
                f"{location} already holds a run: add --resume to go on with it, or give another --label or --out-dir"
            )
        if not (location / MANIFEST).exists():
            refuse_to_replace(location, OUTPUTS)
    return location


def _is_complete(manifest: Manifest) -> bool:
    return bool(manifest.matrix.finished) and not manifest.failures


def _git_commit() -> str:
    try:
        return subprocess.run(["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def _target_entry(plan: Plan, target: Target, salt: str) -> TargetEntry:
    return TargetEntry(
        name=target.name,
        kind=target.kind,
        role="competitor" if target.is_competitor else "dgem",
        profile=target.options.profile,
        protocol=target.options.protocol,
        options=target.options.model_dump(exclude_defaults=True, exclude={"key_env"}),
        model=target.options.model,
        address_digest=target.address_digest(salt),
        not_applicable=plan.not_applicable(target),
    )


def _header(plan: Plan, salt: str) -> Header:
    timed = any(plan.kind(step) == "latency" for step in plan.steps)
    return Header(
        matrix_version=plan.matrix.version,
        tier=plan.tier,
        suites=list(plan.cases),
        baseline=plan.settings.baseline,
        targets=[_target_entry(plan, target, salt) for target in plan.targets.values()],
        started=now(),
        quick=plan.settings.quick,
        reference_sha256=jsonio.sha256(plan.reference.encode()) if plan.reference else None,
        left_out=plan.left_out,
        plan=[StepRecord(**step.fields) for step in plan.steps],
        case_digests=plan.case_digests,
        data={name: DataFile(**file) for name, file in plan.sources.used.items()},
        unpinned_suites=sorted(plan.sources.unpinned_suites),
        clients=plan.clients,
        settings={"latency_n": plan.settings.latency_n} if timed else {},
    )


def _differences(directory: RunDirectory, plan: Plan) -> Iterator[str]:
    old, new = directory.manifest.matrix, _header(plan, directory.manifest.address_salt)
    if old.plan is None:
        yield "it was started by dgem's harness, which records too little to check"
        return
    for name in ("matrix_version", "tier", "suites", "baseline", "quick", "clients", "settings"):
        if getattr(old, name) != getattr(new, name):
            yield f"{name.replace('_', ' ')} was {getattr(old, name)} and is now {getattr(new, name)}"
    if old.matrix_version == new.matrix_version and directory.matrix() != plan.matrix:
        yield "the matrix file changed"
    if old.reference_sha256 != new.reference_sha256:
        yield "the reference changed"
    for suite, digest in new.case_digests.items():
        if old.case_digests.get(suite, digest) != digest:
            yield f"the cases of {suite} changed"
    before = {target.name: target for target in old.targets}
    if set(before) != set(plan.targets):
        yield f"the targets were {', '.join(before)}"
        return
    for target in new.targets:
        if target.address_digest != before[target.name].address_digest:
            yield f"the URL of {target.name} changed"
        if target.options != before[target.name].options:
            yield f"the options of {target.name} were {before[target.name].options} and are now {target.options}"


def refuse_resume(location: Location, differences: str) -> InputError:
    return InputError(f"cannot resume {location}: {differences}. Start a new run with another --label or --out-dir")


def _resume(directory: RunDirectory, plan: Plan) -> RunDirectory:
    if differences := "; ".join(_differences(directory, plan)):
        raise refuse_resume(directory.location, differences)
    for entry in list(directory.manifest.receipts):
        if not directory.holds(entry.path, entry.sha256):
            directory.forget(entry.step)
            directory.manifest.key = secrets.token_hex(8)  # or the cache would say that the step is done
    return directory


def _start(location: Location, path: Path, plan: Plan) -> RunDirectory:
    if location.is_bucket:
        local_copy.clear(path)
    for stale in (path / journal.FOLDER).glob("*.jsonl"):  # of a run whose manifest was deleted
        stale.unlink()
    salt = secrets.token_hex(8)
    manifest = Manifest(
        run_id=_run_id(plan),
        key=secrets.token_hex(8),
        address_salt=salt,
        created=now(),
        git_commit=_git_commit(),
        notes=plan.redactor.text(plan.settings.note),
        matrix=_header(plan, salt),
    )
    return RunDirectory.create(path, manifest, plan.matrix, location)


def _open(location: Location, path: Path, plan: Plan) -> RunDirectory:
    earlier = local_copy.take_up(location) if plan.settings.resume else None
    if plan.settings.upload:
        check_upload(location, plan.settings.upload, earlier.manifest if earlier else None)
    directory = _resume(earlier, plan) if earlier else _start(location, path, plan)
    if plan.reference:
        directory.write(reference.FILE, plan.reference.encode())
    return directory


@contextmanager
def open_run(plan: Plan) -> Iterator[RunDirectory]:
    location = run_location(plan)
    for target in plan.targets.values():
        credentials_for(target, plan.redactor).check()
    with local_copy.held(location) as path:
        run_location(plan)  # again under the lock: another run may have come and gone
        with before_any_request():
            directory = _open(location, path, plan)
        try:
            yield directory
        except Exception:
            with suppress(StoreError):  # the mirror has logged it, and the first error is the one to show
                directory.deliver()
            raise
