"""dgem-matrix demo"""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from dgem_matrix.errors import InputError
from dgem_matrix.flows.cli import progress, verdicts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out-dir", type=Path, metavar="DIR", help="by default dgem-matrix-demo/<time>")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.client.target import parse_target
    from dgem_matrix.flows.embedded import booting
    from dgem_matrix.flows.runner import run_plan
    from dgem_matrix.standin.apart import running_apart
    from dgem_matrix.standin.settings import Settings
    from dgem_matrix.suites.plan import make_plan
    from dgem_matrix.suites.settings import RunSettings

    if args.matrix not in (None, "builtin"):
        raise InputError("the demo always runs the builtin matrix")
    servers = {
        "baseline": Settings(seed=1, speed=0),
        "unchanged": Settings(seed=2, speed=0),
        "regressed": Settings(seed=3, speed=0, broken=8),
    }
    settings = RunSettings(
        tier="T1",
        matrix="builtin",
        baseline="baseline",
        label="demo",
        out_dir=args.out_dir or Path("dgem-matrix-demo", f"{datetime.now(UTC):%Y%m%d-%H%M%S}"),
        skip=["latency"],  # the stand-ins add no delay, so there is none to compare
        note="A demo on simulated servers.",
    )
    print("Running T1 of the builtin matrix on three simulated servers; one has broken cases.", file=sys.stderr)
    with booting(), running_apart("builtin", servers, "T1") as urls:
        targets = [parse_target(f"{name}={url}") for name, url in urls.items()]
        outcome = run_plan(make_plan(settings, targets), watch=progress.show)
    verdicts.show(outcome.directory, outcome.summary)
    return 0
