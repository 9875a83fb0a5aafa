"""dgem-matrix serve"""

import argparse
import asyncio
import os
import sys

from dgem_matrix.deployments.connection import connected
from dgem_matrix.deployments.wanted import HEARTBEAT_SECONDS
from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, default=4, metavar="N", help="runs at the same time (default 4)")


def execute(args: argparse.Namespace) -> int:
    if args.limit < 1:
        raise InputError("--limit must be at least 1")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")  # on stderr; stdout is the JSON lines
    with connected() as client:
        from prefect.runner import Runner

        from dgem_matrix.deployments.schedules import registered

        deployments = registered(client)
    if not deployments:
        raise InputError("nothing is deployed on this Prefect server: run `dgem-matrix deploy` first")
    if pool := next((found.work_pool_name for found in deployments if found.work_pool_name), None):
        raise InputError(f"the deployments belong to a work pool: run `prefect worker start --pool {pool}`")
    # Pausing at shutdown would undo, or outlast, an operator's own choice.
    runner = Runner("dgem-matrix", limit=args.limit, heartbeat_seconds=HEARTBEAT_SECONDS, pause_on_shutdown=False)
    for deployment in deployments:  # the public `add_deployment` would write the deployment anew
        runner._deployment_registry.register_deployment(deployment.id, deployment.name)
    print(f"serving {', '.join(sorted(found.name for found in deployments))}", file=sys.stderr)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    asyncio.run(runner.start())
    return 0
