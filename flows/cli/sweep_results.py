"""Running a sweep or grading one again, and showing what came of it."""

import argparse
import sys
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


def _ask(plan: SweepPlan, argv: list[str]) -> tuple[Location, Ledger]:
    from dgem_matrix.flows.cli import interrupt, progress
    from dgem_matrix.flows.runner import run_sweep

    location = sweep_location(plan.settings.out_dir, plan.settings.resume)
    print(printable(f"{plan.size}, into {location}"), file=sys.stderr)
    with interrupt.resumable(argv, plan.redactor, location):
        return location, run_sweep(plan, location, progress.show)


def _regrade(source: str, cases: list[Case], out_dir: str | None) -> tuple[Location, Ledger]:
    ledger = regrade(store.load_ledger(Location(source)), cases, source)
    location = sweep_location(out_dir)
    with held(location):
        publish(location, ledger)
    return location, ledger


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
    location, ledger = _ask(plan, args.argv) if plan else _regrade(args.regrade, cases, settings.out_dir)
    print(render.terminal(ledger))
    if earlier:
        print(f"\n{render.comparison_text(compare(earlier, ledger), args.compare)}")
    if args.smoke:
        print(printable(_write_smoke(args.smoke, cases, ledger)))
    return _end(location, ledger, args.fail_on)


def report(location: Location, fail_on: str | None = None) -> int:
    """`dgem-matrix report` on a sweep's directory."""
    ledger = store.load_ledger(location)
    write_reports(location, ledger)
    print(render.terminal(ledger))
    return _end(location, ledger, fail_on)


def diff(location: Location, limit: int = 20) -> int:
    """`dgem-matrix diff` on a sweep's directory."""
    print(render.terminal(store.load_ledger(location), limit))
    return 0
