"""dgem-matrix serve"""

import argparse
import asyncio
import os
import sys

from dgem_matrix.deployments.connection import connected
from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, default=4, metavar="N", help="runs at the same time (default 4)")


def execute(args: argparse.Namespace) -> int:
    if args.limit < 1:
        raise InputError("--limit must be at least 1")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")  # on stderr; stdout is the JSON lines
    with connected() as client:
        from dgem_matrix.deployments.schedules import registered
        from dgem_matrix.deployments.serving import serve

        deployments = registered(client)
    if not deployments:
        raise InputError("nothing is deployed on this Prefect server: run `dgem-matrix deploy` first")
    if pool := next((found.work_pool_name for found in deployments if found.work_pool_name), None):
        raise InputError(f"the deployments belong to a work pool: run `prefect worker start --pool {pool}`")
    print(f"serving {', '.join(sorted(found.name for found in deployments))}", file=sys.stderr)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    asyncio.run(serve(deployments, args.limit))
    return 0
