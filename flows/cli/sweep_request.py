"""What the flags of `sweep` ask for, checked before any call."""

import argparse
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dgem_matrix import inputs, limits
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.sweep.models import check_parameters, parse_model, read_config
from dgem_matrix.sweep.plan import SweepPlan, make_plan
from dgem_matrix.sweep.settings import SweepSettings
from dgem_matrix.syntax.json_text import no_constant

_ONLY_FOR_CALLS = "target config parameter trials prompt prompt_file system system_file resume only_fragile plan"


def _check_smoke(file: Path) -> None:
    if file.exists():
        raise InputError(f"--smoke would replace {file}: remove it, or give another name")
    if file.suffix.lower() != ".jsonl":
        raise InputError("--smoke writes JSON Lines: give a name that ends in .jsonl")


def settings(args: argparse.Namespace) -> SweepSettings:
    if args.regrade and (flag := next((name for name in _ONLY_FOR_CALLS.split() if getattr(args, name)), None)):
        raise InputError(f"--regrade asks no model, so it takes no --{flag.replace('_', '-')}")
    if args.smoke:
        _check_smoke(args.smoke)
    given = SweepSettings.among(vars(args))
    for name in ("prompt", "system"):
        if file := getattr(args, f"{name}_file"):
            given[name] = inputs.read_text(file, limits.MATRIX_FILE_BYTES).removesuffix("\n")
    return SweepSettings.from_flags(given)


def _parameters(pairs: list[str]) -> Json:
    parameters: Json = {}
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if not (key and equals):
            raise InputError("--parameter is written KEY=VALUE, such as temperature=0")
        parameters[key] = text
        with suppress(ValueError):  # what is not JSON is text
            parameters[key] = json.loads(text, parse_constant=no_constant)
    try:
        return check_parameters(parameters)
    except ValueError as error:
        raise InputError(f"--parameter: {error}") from None


def plan(args: argparse.Namespace, settings: SweepSettings) -> SweepPlan:
    models = [*(read_config(args.config) if args.config else ()), *map(parse_model, args.target or ())]
    shared = _parameters(args.parameter or [])
    return make_plan(settings, [replace(model, parameters=model.parameters | shared) for model in models])


def print_plan(plan: SweepPlan) -> None:
    for model in plan.models.values():
        facts = [model.adapter or "openai", model.model, json.dumps(model.parameters) if model.parameters else None]
        if model.rpm:
            facts.append(f"{plan.calls / len(plan.models) / model.rpm:.1f} min or more at {model.rpm:g} a minute")
        print(printable(plan.redactor.text(f"  {model.name}: {', '.join(filter(None, facts))}")))
    print(plan.size)
