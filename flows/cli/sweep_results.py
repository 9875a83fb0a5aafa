"""Running a sweep or grading one again, and showing what came of it."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.golden.writer import write_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.errors import StoreError
from dgem_matrix.events import printable
from dgem_matrix.store.location import Location
from dgem_matrix.sweep import render, store
from dgem_matrix.sweep.compare import compare
from dgem_matrix.sweep.grading import regrade
from dgem_matrix.sweep.ledger import CaseClass, Ledger, counted
from dgem_matrix.sweep.opening import held, sweep_location
from dgem_matrix.sweep.plan import SweepPlan
from dgem_matrix.sweep.publish import publish, write_reports
from dgem_matrix.sweep.settings import SweepSettings

_FAILING: dict[str, tuple[CaseClass, ...]] = {
    "blocked": ("blocked",),
    "fragile": ("fragile", "blocked"),
    "review": ("fragile", "blocked"),
}


def _ask(plan: SweepPlan, location: Location, argv: list[str], finish: Callable[[Ledger], int]) -> Ledger:
    from dgem_matrix.flows.cli import interrupt, progress
    from dgem_matrix.flows.runner import run_sweep

    print(printable(f"{plan.size}, into {location}"), file=sys.stderr)
    with interrupt.resumable(argv, plan.redactor, location), interrupt.not_waiting_for_prefect(finish) as stored:
        return run_sweep(plan, location, interrupt.terminable(progress.show), stored)


def _write_smoke(file: Path, cases: list[Case], ledger: Ledger) -> str:
    if not (stable := ledger.ids("stable")):
        return f"no case is stable: {file} is not written"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_golden([case for case in cases if case.id in stable], file)
    except OSError as error:
        raise StoreError(f"cannot write {file}: {error.strerror}") from None
    return f"{counted(len(stable), 'stable case')} in {file}"


def _end(location: Location, ledger: Ledger, fail_on: str | None) -> int:
    print(*(printable(str(location / name)) for name in (store.PAGE, store.MATRIX)), sep="\n")
    counts = ledger.counts()
    return int(bool(counts["incomplete"]) or any(counts[name] for name in _FAILING.get(fail_on or "", ())))


def produce(args: argparse.Namespace, settings: SweepSettings, plan: SweepPlan | None) -> int:
    """Without a plan, the sweep in `--regrade` is graded again."""
    earlier = store.load_ledger(Location(args.compare)) if args.compare else None
    cases = plan.cases if plan else read_golden(settings.cases)

    def finish(location: Location, ledger: Ledger) -> int:
        print(render.terminal(ledger))
        if earlier:
            print(f"\n{render.comparison_text(compare(earlier, ledger), args.compare)}")
        if args.smoke:
            print(printable(_write_smoke(args.smoke, cases, ledger)))
        return _end(location, ledger, args.fail_on)

    if plan:
        location = sweep_location(settings.out_dir, settings.resume)
        return finish(location, _ask(plan, location, args.argv, partial(finish, location)))
    ledger = regrade(store.load_ledger(Location(args.regrade)), cases, args.regrade)
    with held(location := sweep_location(settings.out_dir)):
        publish(location, ledger)
    return finish(location, ledger)


def report(location: Location, fail_on: str) -> int:
    """`dgem-matrix report` on a sweep's directory."""
    ledger = store.load_ledger(location)
    write_reports(location, ledger)
    print(render.terminal(ledger))
    return _end(location, ledger, fail_on)


def diff(location: Location, limit: int) -> int:
    """`dgem-matrix diff` on a sweep's directory."""
    print(render.terminal(store.load_ledger(location), limit))
    return 0
