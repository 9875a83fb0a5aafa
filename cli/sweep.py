"""dgem-matrix sweep"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dgem_matrix.cli.command import Command, add_settings, settings_of
from dgem_matrix.cli.run import ASKING_FLAGS, CASE_FLAGS, TARGET_FLAGS, add_plan, execute_plan
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.engine.settings import RunSettings
    from dgem_matrix.store.ledger import Ledger
    from dgem_matrix.store.location import Location


def _arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", required=True, metavar="FILE", help="golden cases: JSONL, CSV or YAML")
    add("--target", action="append", metavar="NAME=URL", help="repeatable: NAME=URL#model=ID or NAME=module:function")
    add_settings(parser, f"trials {CASE_FLAGS} {TARGET_FLAGS} {ASKING_FLAGS} only_fragile")
    add("--regrade", metavar="DIR", help="grade that sweep's outputs by today's checks, with no call")
    add("--compare", metavar="DIR", help="say which cells changed since that sweep, and what moved")
    add("--smoke", type=Path, metavar="FILE", help="write the stable cases to this new file")
    add_plan(parser)
    add("--fail-on", choices=["fragile", "blocked"], type=str.lower, help="the mildest class that exits 1")


def _write_smoke(file: Path, settings: RunSettings, ledger: Ledger) -> str:
    from dgem_matrix.cases.golden.entry import golden_record
    from dgem_matrix.engine.ledgers import cases_for
    from dgem_matrix.jsonio import encode
    from dgem_matrix.store.location import Location
    from dgem_matrix.text import counted

    if not (stable := ledger.ids("stable")):
        return f"no case is stable: {file} is not written"
    Location(file).write(
        b"".join(encode(golden_record(case)) + b"\n" for case in cases_for(ledger, settings) if case.id in stable)
    )
    return f"{counted(len(stable), 'stable case')} in {file}"


def end_sweep(location: Location, ledger: Ledger, fail_on: str | None, *between: str) -> int:
    from dgem_matrix.reports.pass_matrix.render import terminal

    print(
        terminal(ledger),
        *between,
        *(printable(str(location / name)) for name in ("report.html", "matrix.csv")),
        sep="\n",
    )
    counts = ledger.counts()
    blocked = fail_on in ("blocked", "fragile", "review") and counts["blocked"]
    return int(bool(ledger.has_gaps or blocked or (fail_on in ("fragile", "review") and counts["fragile"])))


def _regrade(args: argparse.Namespace) -> tuple[Location, Ledger]:
    from dgem_matrix.engine.ledgers import regrade
    from dgem_matrix.engine.location import run_location
    from dgem_matrix.reports.pass_matrix.publish import publish_sweep
    from dgem_matrix.store.ledger import load_ledger
    from dgem_matrix.store.local_copy import held
    from dgem_matrix.store.location import Location

    for flag in f"target trials resume only_fragile plan {TARGET_FLAGS}".split():
        if getattr(args, flag):
            raise InputError(f"--regrade asks no model, so it takes no --{flag.replace('_', '-')}")
    ledger = regrade(load_ledger(Location(args.regrade)), settings_of(args), args.regrade)
    with held(location := run_location(settings_of(args, command="sweep"))):
        publish_sweep(lambda name, content: (location / name).write(content), ledger)
    return location, ledger


def _sweep(args: argparse.Namespace) -> int:
    if args.smoke and args.smoke.exists():
        raise InputError(f"--smoke would replace {args.smoke}: remove it, or give another name")
    if args.smoke and args.smoke.suffix.lower() != ".jsonl":
        raise InputError("--smoke writes JSON Lines: give a name that ends in .jsonl")
    from dgem_matrix.store.ledger import load_ledger
    from dgem_matrix.store.location import Location

    earlier = load_ledger(Location(args.compare)) if args.compare else None

    def plan() -> Plan:
        from dgem_matrix.engine.plan import make_plan
        from dgem_matrix.engine.targets import named_targets

        settings = settings_of(args, command="sweep")
        return make_plan(settings, named_targets(args.target or (), settings))

    def finish(location: Location, ledger: Ledger) -> int:
        from dgem_matrix.reports.pass_matrix.compare import compare_ledgers
        from dgem_matrix.reports.pass_matrix.render import comparison_text

        changes = [f"\n{comparison_text(compare_ledgers(earlier, ledger), args.compare)}"] if earlier else []
        smoke = [printable(_write_smoke(args.smoke, settings_of(args), ledger))] if args.smoke else []
        return end_sweep(location, ledger, args.fail_on, *changes, *smoke)

    if args.regrade:
        return finish(*_regrade(args))
    return execute_plan(args, plan, lambda outcome: finish(outcome.directory, cast("Ledger", outcome.result)))


SWEEP = Command(
    "ask several models the same golden cases, and show where they disagree",
    "--cases cases.jsonl --target 'a=http://localhost:8081#model=a' --target 'b=http://localhost:8082#model=b'",
    _arguments,
    _sweep,
)
