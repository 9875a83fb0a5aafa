"""Stand-ins in a process of their own. In a thread they would halve the client's speed."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict

from dgem_matrix.definition.base import Tier
from dgem_matrix.errors import MatrixError
from dgem_matrix.standin.settings import Settings


@contextmanager
def running_in_subprocess(
    matrix: str, servers: Mapping[str, Settings], tier: Tier | None = None
) -> Iterator[dict[str, str]]:
    """Each name's URL. The process ends when its stdin closes, so it cannot outlive this one."""
    described = json.dumps({name: asdict(settings) for name, settings in servers.items()})
    command = [sys.executable, "-P", "-m", __name__, matrix, described, *filter(None, [tier])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        ready = process.stdout.readline() if process.stdout else b""
        if not ready:
            raise MatrixError("the stand-ins did not start")
        yield json.loads(ready)


async def _serve(matrix: str, described: str, tier: Tier | None = None) -> None:
    from dgem_matrix.standin.hosting import serving
    from dgem_matrix.standin.kinds import stand_ins

    servers = stand_ins({name: Settings(**settings) for name, settings in json.loads(described).items()}, matrix, tier)
    async with AsyncExitStack() as stack:
        for server in servers.values():
            await stack.enter_async_context(serving(server))
        print(json.dumps({name: server.url for name, server in servers.items()}), flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))  # type: ignore[arg-type]
