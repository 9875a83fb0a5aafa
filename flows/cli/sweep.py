"""dgem-matrix sweep"""

import argparse
import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.golden.writer import write_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location
from dgem_matrix.sweep import render, store
from dgem_matrix.sweep.compare import compare
from dgem_matrix.sweep.grading import regrade
from dgem_matrix.sweep.ledger import Ledger
from dgem_matrix.sweep.models import Model, check_parameters, parse_model, read_config
from dgem_matrix.sweep.opening import held, sweep_location
from dgem_matrix.sweep.plan import SweepPlan, make_plan
from dgem_matrix.sweep.settings import SweepSettings

_FAILING = {None: (), "blocked": ("blocked",), "fragile": ("fragile", "blocked")}
_ONLY_FOR_CALLS = "target config parameter trials prompt prompt_file system system_file resume only_fragile plan"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", required=True, metavar="FILE", help="golden cases: JSONL, CSV or YAML")
    add("--target", action="append", metavar="NAME=URL", help="repeatable: NAME=URL#model=ID or NAME=module:function")
    add("--config", type=Path, metavar="FILE", help="models with their parameters, keys and limits: JSON or YAML")
    add("--parameter", action="append", metavar="KEY=VALUE", help="repeatable, for every model: temperature=0")
    add("--trials", metavar="N", help="a cell passes only if all of them do (default 3)")
    add("--workers", metavar="N", help="requests in flight on each model (default 8)")
    add("--timeout", metavar="SECONDS", help="for one request (default 300)")
    for name, what in (
        ("prompt", "a template around each input, which goes at {input}"),
        ("system", "a system message"),
    ):
        either = parser.add_mutually_exclusive_group()
        either.add_argument(f"--{name}", metavar="TEXT", help=what)
        either.add_argument(f"--{name}-file", type=Path, metavar="FILE", help="the same, from a file")
    add("--out-dir", metavar="DIR", help="a folder or gs://...; by default a new folder under benchmarks/sweeps")
    add("--resume", action="store_true", help="ask only what the sweep in --out-dir, or the latest, has no answer for")
    add("--regrade", metavar="DIR", help="grade that sweep's outputs by today's checks, with no call")
    add("--only-fragile", metavar="DIR", help="ask afresh just the cases that were fragile in that sweep")
    add("--compare", metavar="DIR", help="say which cells changed since that sweep, and what moved")
    add("--smoke", type=Path, metavar="FILE", help="write the stable cases to this new file")
    add("--plan", action="store_true", help="print models x cases x trials, and send nothing")
    add("--fail-on", choices=["fragile", "blocked"], type=str.lower, help="the mildest class that exits 1")


def _settings(args: argparse.Namespace) -> SweepSettings:
    given = {key: value for key, value in vars(args).items() if key in SweepSettings.model_fields and value is not None}
    for name in ("prompt", "system"):
        if file := getattr(args, f"{name}_file"):
            given[name] = inputs.read_text(file, limits.MATRIX_FILE_BYTES).removesuffix("\n")
    try:
        return SweepSettings.model_validate(given)
    except ValidationError as error:
        raise InputError(f"--{inputs.explain(error, SweepSettings)[1]}") from None


def _parameters(pairs: list[str]) -> Json:
    parameters: Json = {}
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if not (key and equals):
            raise InputError("--parameter is written KEY=VALUE, such as temperature=0")
        parameters[key] = text
        with suppress(ValueError):  # what is not JSON is text
            parameters[key] = json.loads(text)
    try:
        return check_parameters(parameters)
    except ValueError as error:
        raise InputError(f"--parameter: {error}") from None


def _models(args: argparse.Namespace) -> list[Model]:
    models = [*(read_config(args.config) if args.config else ()), *map(parse_model, args.target or ())]
    shared = _parameters(args.parameter or [])
    return [replace(model, parameters=model.parameters | shared) for model in models]


def _size(plan: SweepPlan) -> str:
    return f"{len(plan.models)} models x {len(plan.cases)} cases x {plan.settings.trials} trials = {plan.calls} calls"


def _print_plan(plan: SweepPlan) -> None:
    for model in plan.models.values():
        facts = [model.adapter or "openai", model.model, json.dumps(model.parameters) if model.parameters else None]
        if model.rpm:
            facts.append(f"{plan.calls / len(plan.models) / model.rpm:.1f} min or more at {model.rpm:g} a minute")
        print(printable(plan.redactor.text(f"  {model.name}: {', '.join(filter(None, facts))}")))
    print(_size(plan))


def _ask(plan: SweepPlan) -> tuple[Location, Ledger]:
    from dgem_matrix.flows.runner import run_sweep

    location = sweep_location(plan.settings.out_dir, plan.settings.resume)
    print(printable(f"{_size(plan)}, into {location}"), file=sys.stderr)
    return location, run_sweep(plan, location, lambda done: print(f"  {done} of {plan.calls}", file=sys.stderr))


def _regrade(args: argparse.Namespace, cases: list[Case]) -> tuple[Location, Ledger]:
    if flag := next((name for name in _ONLY_FOR_CALLS.split() if getattr(args, name)), None):
        raise InputError(f"--regrade asks no model, so it takes no --{flag.replace('_', '-')}")
    ledger = regrade(store.load_ledger(Location(args.regrade)), cases, args.regrade)
    location = sweep_location(args.out_dir)
    with held(location):
        store.save(location, ledger)
    return location, ledger


def _check_smoke(file: Path | None) -> None:
    if file and file.exists():
        raise InputError(f"--smoke would replace {file}: remove it, or give another name")
    if file and file.suffix.lower() != ".jsonl":
        raise InputError("--smoke writes JSON Lines: give a name that ends in .jsonl")


def _write_smoke(file: Path, cases: list[Case], ledger: Ledger) -> None:
    if stable := ledger.ids("stable"):
        write_golden([case for case in cases if case.id in stable], file)
    print(printable(f"{len(stable)} stable cases in {file}" if stable else f"no case is stable: {file} is not written"))


def execute(args: argparse.Namespace) -> int:
    settings = _settings(args)
    _check_smoke(args.smoke)
    earlier = store.load_ledger(Location(args.compare)) if args.compare else None
    if args.regrade:
        cases = read_golden(settings.cases)
        location, ledger = _regrade(args, cases)
    else:
        plan = make_plan(settings, _models(args))
        if args.plan:
            _print_plan(plan)
            return 0
        cases = plan.cases
        location, ledger = _ask(plan)
    print(render.terminal(ledger))
    if earlier:
        print(f"\n{render.comparison_text(compare(earlier, ledger), args.compare)}")
    if args.smoke:
        _write_smoke(args.smoke, cases, ledger)
    print(printable(str(location / store.MATRIX)))
    counts = ledger.counts()
    return int(any(count and name in ("incomplete", *_FAILING[args.fail_on]) for name, count in counts.items()))
