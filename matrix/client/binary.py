"""The dgem binary: its bench-* commands and its adapter."""

import asyncio
import json
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from dgem_matrix import limits
from dgem_matrix.client.children import Child, child
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.transport import Transport
from dgem_matrix.errors import StepFailed
from dgem_matrix.jsonio import Json

BENCH_SECONDS = 3600
ADAPTER_START_SECONDS = 30


def failure(what: str, process: Child, endpoint: Endpoint) -> StepFailed:
    return StepFailed(f"{what}: {endpoint.redactor.text(process.last_words())[: limits.ERROR_CHARS]}")


async def _towards(endpoint: Endpoint, flag: str) -> list[str]:
    target = endpoint.target
    token = (await endpoint.credentials.headers()).get("authorization", "").removeprefix("Bearer ")
    url = target.base if target.kind == "vertex" else f"{target.base}/v1"
    return [flag, url, "--http-retries", "3", *(["-k", token] if token else [])]


@dataclass(frozen=True)
class Binary:
    path: Path
    checkout: Path  # its commands read their items from here

    async def bench(self, args: Sequence[str], endpoint: Endpoint, workers: int | None) -> Json:
        """The receipt, redacted. The binary writes it outside the run directory, because it holds the address."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "receipt.json")
            async with endpoint.server.reserved(workers or 1):
                command = [str(self.path), *args, *await _towards(endpoint, "-u"), "-o", str(file)]
                async with child([*command, *(["-w", str(workers)] if workers else [])], self.checkout) as bench:
                    try:
                        code = await asyncio.wait_for(bench.process.wait(), BENCH_SECONDS)
                    except TimeoutError:
                        raise StepFailed(f"dgem {args[0]} did not end within {BENCH_SECONDS} s") from None
                    if code or not file.exists():
                        raise failure(f"dgem {args[0]} exited {code} with no usable receipt", bench, endpoint)
            receipt = endpoint.redactor.value(json.loads(file.read_bytes()))
        if not isinstance(receipt, dict):
            raise StepFailed(f"dgem {args[0]} wrote no receipt object")
        return receipt

    @asynccontextmanager
    async def adapter(self, endpoint: Endpoint, key: str, temperature: float) -> AsyncIterator[str]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = endpoint.target.options
        modes = {"--prompt-layout": options.layout, "--catch-all": options.catch_all, "--noul-mode": options.noul_mode}
        command = [
            *(str(self.path), "systemone", "serve", "--host", "127.0.0.1", "--port", str(port)),
            *await _towards(endpoint, "--upstream"),
            *("--temperature", str(temperature)),
            *(word for flag, value in modes.items() if value for word in (flag, value)),
        ]
        url = f"http://127.0.0.1:{port}"
        async with child(command, self.checkout, {"SYSTEMONE_API_KEY": key}) as adapter:
            async with aclosing(Transport(url, endpoint.redactor)) as probe:
                for _ in range(ADAPTER_START_SECONDS * 10):
                    ready = (await probe.send("/health", None, {}, 1.0)).status == 200
                    if ready or adapter.process.returncode is not None:
                        break
                    await asyncio.sleep(0.1)
            if not ready:
                raise failure("dgem's adapter did not start", adapter, endpoint)
            yield url
