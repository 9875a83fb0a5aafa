"""Starting a run directory, or going on with one that was interrupted."""

import json
import secrets
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.target import Target, address_digest
from dgem_matrix.definition.model import Matrix
from dgem_matrix.engine.loader import matrix_of
from dgem_matrix.engine.location import run_id, run_location
from dgem_matrix.engine.plan import Plan
from dgem_matrix.errors import InputError, StoreError, before_any_request
from dgem_matrix.jsonio import Json, encode, fingerprint, sha256
from dgem_matrix.store import journal, legacy, local_copy, reference
from dgem_matrix.store.directory import FORMAT, RunDirectory
from dgem_matrix.store.journal import Journal, kept_key
from dgem_matrix.store.ledger import SWEEP_SALT, is_sweep, load_ledger
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import DataFile, Header, Manifest, Step, StepRecord, TargetEntry, now
from dgem_matrix.store.reference import PINNED, Reference
from dgem_matrix.store.rows import Row, is_final
from dgem_matrix.store.upload import check_upload


def _git_commit() -> str:
    try:
        return subprocess.run(["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def _target_entry(plan: Plan, target: Target, salt: str) -> TargetEntry:
    address, texts = " ".join(target.protocol.addresses(target)), {"template": target.prompt, "system": target.system}
    return TargetEntry(
        name=target.name,
        kind=target.kind,
        role="competitor" if target.is_competitor else "dgem",
        profile=target.options.profile,
        protocol=target.options.protocol,
        options=target.options.model_dump(exclude_defaults=True, exclude={"key_env", "key_header"}),
        model=target.options.model,
        prompt_digest=fingerprint(texts) if target.prompt or target.system else None,
        address_digest=address_digest(address, salt) if address else None,
        not_applicable=plan.not_applicable(target),
        **plan.redactor.value({"parameters": target.parameters, "system": target.system, "prompt": target.prompt}),
        **target.protocol.identity(target),
    )


def _header(plan: Plan, salt: str) -> Header:
    settings = (
        {"latency_n": plan.settings.latency_n} if any(plan.suite(step).stage == "alone" for step in plan.steps) else {}
    )
    entries = {name: _target_entry(plan, target, salt) for name, target in plan.targets.items()}
    return Header(
        matrix_version=plan.matrix.version,
        tier=plan.tier,
        mode=plan.mode,
        suites=list(plan.cases),
        baseline=plan.settings.baseline,
        targets=[entries.get(name) or plan.recordings[name].target for name in plan.names],
        started=now(),
        quick=plan.settings.quick,
        reference_sha256=sha256(plan.reference.encode()) if plan.reference else None,
        left_out=plan.left_out,
        readings=plan.redactor.value(plan.sources.reading.said),
        plan=[StepRecord(**step.fields) for step in plan.steps],
        case_digests=plan.case_digests,
        data={name: DataFile(**file) for name, file in plan.sources.used.items()},
        unpinned_suites=sorted(plan.sources.unpinned_suites),
        clients=plan.clients,
        settings={"trials": plan.steps[-1].run} if plan.mode == "sweep" else settings,
    )


def _differences(old: Header, new: Header) -> Iterator[str]:
    """A function's code may differ, so that a bug can be mended."""
    if old.plan is None:
        yield "it was started by dgem's harness, which records too little to check"
        return
    for name in ("matrix_version", "tier", "mode", "suites", "baseline", "quick", "clients"):
        if getattr(old, name) != getattr(new, name):
            yield f"{name.replace('_', ' ')} was {getattr(old, name)} and is now {getattr(new, name)}"
    for name in old.settings.keys() & new.settings.keys():
        if old.settings[name] != new.settings[name]:
            yield f"--{name.replace('_', '-')} was {old.settings[name]} and is now {new.settings[name]}"
    for suite, digest in new.case_digests.items():
        if old.case_digests.get(suite, digest) != digest:
            yield f"the cases of {suite} changed"
    if {target.name for target in old.targets} != {target.name for target in new.targets}:
        yield f"the targets were {', '.join(target.name for target in old.targets)}"
        return
    hidden = {"address_digest": "URL", "prompt_digest": "prompt or system message", "source": "recording"}
    for target in new.targets:
        before = old.target(target.name)
        for fact in (*hidden, "options", "parameters", "adapter"):
            was, now = getattr(before, fact), getattr(target, fact)
            if was != now:
                yield f"the {hidden.get(fact, fact)} of {target.name} changed" + (
                    "" if fact in hidden else f" from {was} to {now}"
                )


def refuse_resume(location: Location, differences: str) -> InputError:
    return InputError(f"cannot resume {location}: {differences}. Start anew, with another --out-dir")


def _reopen(directory: RunDirectory, plan: Plan, receipts: Iterable[tuple[Step, Json]]) -> None:
    """A step with gaps, or with checks that may have changed, is run again from a journal of its final answers."""
    for step, found in receipts:
        is_cut = bool(directory.manifest.header.stopped_early) and step.target in plan.targets
        reopened = plan.matrix.paired if plan.mends_gaps or is_cut else plan.graders
        if step.suite not in reopened or found.get("kind") != "systemone":
            continue
        by_case: dict[str, list[Row]] = defaultdict(list)
        for row in found["cases"]:
            by_case[row["case"]].append(row)
        suite, cases = (
            plan.matrix.with_answers[step.suite],
            [case for case in plan.cases[step.suite] if case.id in by_case],
        )
        regraded = {case.id: [suite.regrade(case, row, same_cases=False) for row in by_case[case.id]] for case in cases}
        final = {id: rows for id, rows in regraded.items() if all(map(is_final, rows)) or not plan.mends_gaps}
        lacks_cases = is_cut and step.run == 1 and len(cases) < len(plan.cases[step.suite])
        if lacks_cases or json.loads(encode(final)) != by_case or directory.entry(step) is None:
            with Journal(directory.path, step.name) as kept:
                for id, rows in final.items():
                    kept.add(kept_key(id), rows)
            directory.forget(step)


def _without_files(matrix: Matrix) -> Json:
    """The cases have digests of their own, so their file may move."""
    return matrix.model_dump(exclude={"suites": {"__all__": {"file"}}})


def _resume(directory: RunDirectory, plan: Plan) -> RunDirectory:
    legacy.upgrade_to_resume(directory)
    old, new = directory.manifest.header, _header(plan, directory.manifest.address_salt)
    differences = list(_differences(old, new))
    if not differences and _without_files(matrix_of(directory)) != _without_files(plan.matrix):
        differences.append("the matrix file changed")
    if _pinned_runs(directory, old) != (plan.reference and (plan.reference.created, plan.reference.sources)):
        differences.append("the reference changed")
    if differences:
        raise refuse_resume(directory.location, "; ".join(differences))
    for entry in list(directory.manifest.receipts):
        if not directory.holds(entry.path, entry.sha256):
            directory.forget(entry.step)
    if plan.mends_gaps or plan.graders or old.stopped_early:
        _reopen(directory, plan, directory.receipts())
    old.asks_all, old.stopped_early = old.asks_all or bool(old.stopped_early), {}
    for target in new.targets:
        old.target(target.name).adapter_digest = target.adapter_digest
    old.reference_sha256, directory.manifest.format = new.reference_sha256, FORMAT
    return directory


def _pinned_runs(directory: RunDirectory, header: Header) -> tuple[str, list[Json]] | None:
    """What tells one reference from another, in whichever format the run's copy is."""
    if header.reference_sha256 is None:
        return None
    pinned = Reference.model_validate_json(directory.read(reference.FILE))
    return pinned.created, pinned.sources


def _start(location: Location, path: Path, plan: Plan) -> RunDirectory:
    salt = SWEEP_SALT if plan.mode == "sweep" else secrets.token_hex(8)
    manifest = Manifest(
        run_id=run_id(plan.settings, plan.tier, location),
        id=secrets.token_hex(8),
        address_salt=salt,
        created=now(),
        git_commit=_git_commit(),
        notes=plan.redactor.text(plan.settings.note),
        matrix=_header(plan, salt),
    )
    if plan.settings.resume and is_sweep(location):
        ledger = load_ledger(location)
        if differences := "; ".join(_differences(legacy.sweep_header(ledger, manifest.header), manifest.header)):
            raise refuse_resume(location, differences)
        _reopen(RunDirectory(path, manifest), plan, legacy.sweep_receipts(ledger, path).items())
    else:
        if location.is_bucket:
            local_copy.clear(path)
        for stale in (path / journal.FOLDER).glob("*.jsonl"):  # of a run whose manifest was deleted
            stale.unlink()
    return RunDirectory.create(path, manifest, plan.matrix, location)


def _open(location: Location, path: Path, plan: Plan) -> RunDirectory:
    earlier = local_copy.resume(location) if plan.settings.resume else None
    if plan.settings.upload:
        check_upload(location, plan.settings.upload, earlier.manifest if earlier else None)
    directory = _resume(earlier, plan) if earlier else _start(location, path, plan)
    if plan.reference:
        directory.write(reference.FILE, plan.reference.encode())
    for name in plan.recordings.keys() - {PINNED}:
        for step, found in plan.recordings[name].receipts.items():
            directory.add_receipt(step, plan.suite(step).kind, found, 0)
    directory.save()
    return directory


@contextmanager
def open_run(plan: Plan) -> Iterator[RunDirectory]:
    location = run_location(plan.settings, plan.tier)
    for target in plan.targets.values():
        credentials_for(target, plan.redactor).check()
    with local_copy.held(location) as path:
        run_location(
            plan.settings.model_copy(update={"out_dir": str(location)})
        )  # again under the lock: another run may have come and gone
        with before_any_request():
            directory = _open(location, path, plan)
        try:
            yield directory
        except Exception:
            with suppress(StoreError):  # the mirror has logged it, and the first error is the one to show
                directory.deliver()
            raise
