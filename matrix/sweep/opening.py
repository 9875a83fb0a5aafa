"""Choosing a sweep's directory, and holding it while the sweep writes."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from dgem_matrix.errors import InputError, before_any_request
from dgem_matrix.store import local_copy
from dgem_matrix.store.directory import MANIFEST
from dgem_matrix.store.location import Location, refuse_to_replace
from dgem_matrix.store.manifest import now
from dgem_matrix.sweep.grading import case_entry, some
from dgem_matrix.sweep.ledger import Cell, Ledger, Trial
from dgem_matrix.sweep.plan import SweepPlan
from dgem_matrix.sweep.store import LEDGER, MATRIX, PAGE, is_sweep, load_ledger

SWEEPS = Path("benchmarks/sweeps")
NOT_ASKED = Trial(error="not asked: the sweep did not finish", refusal="error")


def _new_folder() -> Location:
    """Creating it claims it, so two sweeps in one second get one each."""
    stamp, numbers = f"{datetime.now(UTC):%Y%m%d-%H%M%S}", itertools.count(2)
    folder = SWEEPS / stamp
    try:
        SWEEPS.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileExistsError):
                folder.mkdir()
                return Location(folder)
            folder = SWEEPS / f"{stamp}-{next(numbers):02}"
    except OSError as error:
        raise InputError(f"cannot write to {SWEEPS}: {error.strerror}") from None


def _latest_unfinished() -> Location:
    """Only the latest sweep counts: resuming an older or a complete one would give old answers as new ones."""
    latest = max((file.parent for file in SWEEPS.glob(f"*/{LEDGER}")), default=None)
    if latest is None or not load_ledger(Location(latest)).counts()["incomplete"]:
        raise InputError(f"nothing to resume in {SWEEPS}: name the sweep with --out-dir, or leave out --resume")
    return Location(latest)


def sweep_location(out_dir: str | None, resume: bool = False) -> Location:
    if not out_dir:
        return _latest_unfinished() if resume else _new_folder()
    location = Location(out_dir)
    with before_any_request():
        if is_sweep(location):
            if not resume:
                raise InputError(f"{location} already holds a sweep: add --resume to go on, or give another --out-dir")
        else:
            refuse_to_replace(location, (MATRIX, MANIFEST, PAGE))
    return location


@contextmanager
def held(location: Location, resume: bool = False) -> Iterator[Path]:
    """Yields the folder on this machine that the journal goes under."""
    with local_copy.held(location) as path:
        sweep_location(str(location), resume)  # again under the lock: another sweep may have come and gone
        yield path


def empty_ledger(plan: SweepPlan) -> Ledger:
    def cells() -> dict[str, Cell]:
        return {name: Cell(trials=[NOT_ASKED] * plan.settings.trials) for name in plan.models}

    return Ledger(
        key=secrets.token_hex(8),
        started=now(),
        only_fragile_of=plan.settings.only_fragile,
        trials=plan.settings.trials,
        prompt=plan.prompt(),
        models=[plan.model_entry(model) for model in plan.models.values()],
        cases=[case_entry(case, cells(), plan.redactor) for case in plan.cases],
    )


def _differences(old: Ledger, new: Ledger) -> Iterator[str]:
    """Checks may differ, since outputs can be graded again; so may an adapter's code, so that a bug can be mended."""
    if old.trials != new.trials:
        yield f"it has {old.trials} trials"
    if old.prompt.fingerprint != new.prompt.fingerprint:
        yield "the prompt or the system message changed"
    before = {case.case_id: case.case_fingerprint for case in old.cases}
    after = {case.case_id: case.case_fingerprint for case in new.cases}
    if other := sorted(before.keys() ^ after.keys()):
        yield f"cases were added or removed ({some(other)})"
    if changed := [id for id, fingerprint in after.items() if before.get(id, fingerprint) != fingerprint]:
        yield f"the input of {some(changed)} changed"
    models = {model.name: model for model in old.models}
    if set(models) != set(new.model_names):
        yield f"its models are {', '.join(models)}"
        return
    for model in new.models:
        if model.address_digest != models[model.name].address_digest:
            yield f"the URL of {model.name} changed"
        for fact in ("adapter", "model", "parameters"):
            if (was := getattr(models[model.name], fact)) != getattr(model, fact):
                yield f"the {fact} of {model.name} changed from {was} to {getattr(model, fact)}"


def earlier_sitting(location: Location, new: Ledger) -> Ledger | None:
    if not is_sweep(location):
        return None
    old = load_ledger(location)
    if differences := "; ".join(_differences(old, new)):
        raise InputError(f"cannot resume {location}: {differences}. Start a new sweep, without --resume")
    return old
