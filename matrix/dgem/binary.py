"""The dgem binary: its bench-* commands and its adapter."""

import asyncio
import json
import secrets
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dgem_matrix import limits
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import Slots
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import Suite
from dgem_matrix.dgem.subprocesses import Child, child
from dgem_matrix.dgem.systemone import PromptOptions, SystemOne
from dgem_matrix.errors import StepFailed
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.context import StepContext

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan

BENCH_SECONDS = 3600
ADAPTER_START_SECONDS = 30
_TIMEOUT_FACTOR = 2  # one request to the adapter is several to the target


def _local(url: str, upstream: Endpoint) -> Target:
    return Target(upstream.target.name, url, SystemOne(), PromptOptions(protocol="systemone", max_options=100_000))


def child_failure(what: str, process: Child, endpoint: Endpoint) -> StepFailed:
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
                        raise child_failure(f"dgem {args[0]} exited {code} with no usable receipt", bench, endpoint)
            receipt = endpoint.redactor.value(json.loads(file.read_bytes()))
        if not isinstance(receipt, dict):
            raise StepFailed(f"dgem {args[0]} wrote no receipt object")
        return receipt

    @asynccontextmanager
    async def adapter(self, endpoint: Endpoint, key: str, temperature: float) -> AsyncIterator[str]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = cast(PromptOptions, endpoint.target.options)
        modes = {"--prompt-layout": options.layout, "--catch-all": options.catch_all, "--noul-mode": options.noul_mode}
        command = [
            *(str(self.path), "systemone", "serve", "--host", "127.0.0.1", "--port", str(port)),
            *await _towards(endpoint, "--upstream"),
            *("--temperature", str(temperature)),
            *(word for flag, value in modes.items() if value for word in (flag, value)),
        ]
        url = f"http://127.0.0.1:{port}"
        async with child(command, self.checkout, {"SYSTEMONE_API_KEY": key}) as adapter:
            async with aclosing(SystemOne().connect(_local(url, endpoint), endpoint.redactor)) as probe:
                for _ in range(ADAPTER_START_SECONDS * 10):
                    ready = (await probe.send("/health", None, {}, 1.0)).status == 200
                    if ready or adapter.process.returncode is not None:
                        break
                    await asyncio.sleep(0.1)
            if not ready:
                raise child_failure("dgem's adapter did not start", adapter, endpoint)
            yield url


def find_binary(plan: Plan) -> Binary | None:
    named, checkout = plan.settings.dgem, plan.settings.dgem_repo or Path()
    if named == "none" or not any("dgem" in target.protocol.offers for target in plan.targets.values()):
        return None
    found = shutil.which(named or checkout.absolute() / "bin" / "dgem") or shutil.which("dgem")
    return Binary(Path(found).absolute(), checkout) if found else None


def binary_for(context: StepContext) -> Binary | None:
    return find_binary(context.plan) if "dgem" in context.endpoint.target.protocol.offers else None


@asynccontextmanager
async def adapter(context: StepContext, temperature: float = 1.0) -> AsyncIterator[Endpoint]:
    """A /v1/systemone adapter in front of the target, for one step: the binary never refreshes its token."""
    from dgem_matrix.dgem.adapter import own_adapter  # slow to import

    upstream, key = context.endpoint, secrets.token_hex(16)  # other users of this machine can reach the port
    if binary := binary_for(context):
        service, server = binary.adapter(upstream, key, temperature), upstream.server
    else:  # ours takes its slots on the target's server itself
        service, server = own_adapter(upstream, key), Server(Slots(upstream.server.slots.limit))
    async with service as url:
        credentials, no_retries = Credentials({"authorization": f"Bearer {key}"}), RetryPolicy(retries=0)
        timeout = _TIMEOUT_FACTOR * context.plan.settings.timeout
        async with aclosing(
            Endpoint(_local(url, upstream), credentials, server, upstream.redactor, no_retries, timeout)
        ) as endpoint:
            yield endpoint
        upstream.raise_if_stopped()


class ThroughAdapter(Suite):
    needs = "dgem"
    gated_on_all = True

    def prepare(self, plan: Plan) -> str:
        return "binary" if find_binary(plan) else "own"
