"""The user's own Prefect server. Schedules and saved targets would be of no use on an embedded one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dgem_matrix.errors import InputError, MatrixError
from dgem_matrix.flows.runtime.embedded import configure

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient


@contextmanager
def connected() -> Iterator[SyncPrefectClient]:
    configure()
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if not get_current_settings().api.url:
        raise InputError(
            "no Prefect server is set: run `prefect server start`, then set PREFECT_API_URL=http://127.0.0.1:4200/api"
        )
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # the health route needs no password
            yield client
    except httpx.HTTPStatusError as error:  # its text can repeat what was sent
        status = error.response.status_code
        if status in (401, 403):
            raise InputError("the Prefect server refuses our credentials: set PREFECT_API_AUTH_STRING") from None
        raise MatrixError(f"the Prefect server answered {status} to {error.request.url.path}") from None
    except httpx.TransportError as error:
        raise MatrixError(f"the Prefect server in PREFECT_API_URL does not answer ({type(error).__name__})") from None
