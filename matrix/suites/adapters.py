"""A /v1/systemone adapter in front of a target, for the length of one step."""

import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from dgem_matrix.client.adapter_server import own_adapter
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.target import Options, Target
from dgem_matrix.suites.work import Work

ANY_WIDTH = Options(protocol="systemone", max_options=100_000)
_TIMEOUT_FACTOR = 2  # one request to the adapter is several to the target


@asynccontextmanager
async def adapter(work: Work) -> AsyncIterator[Endpoint]:
    """Started anew for each step, because the binary never refreshes the token that it is given."""
    upstream = work.endpoint
    key = secrets.token_hex(16)  # other users of this machine can reach the port
    if work.binary:
        service, server = work.binary.adapter(upstream, key, work.suite.temperature), upstream.server
    else:  # ours takes its places on the target's server itself
        service, server = own_adapter(upstream, key), Server(upstream.server.width)
    async with service as url:
        target = Target(upstream.target.name, url, ANY_WIDTH)
        credentials = Credentials({"authorization": f"Bearer {key}"})
        no_retries = RetryPolicy(retries=0)  # the adapter has made its own
        timeout = _TIMEOUT_FACTOR * work.settings.timeout
        async with aclosing(Endpoint(target, credentials, server, upstream.redactor, no_retries, timeout)) as endpoint:
            yield endpoint
        upstream.raise_if_stopped()
