"""The events that page on-call. They are posted, since Prefect's own stream gives up on a server that is away."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from uuid import uuid4

import httpx
from prefect import get_run_logger
from prefect.client.orchestration import PrefectClient, get_client
from prefect.events import Event
from prefect.events.related import related_resources_from_run_context
from prefect.settings import temporary_settings
from prefect.utilities.services import is_transient_http_error

from dgem_matrix.errors import StoreError
from dgem_matrix.flows.display import resource_of
from dgem_matrix.flows.incidents import Incidents, incidents_of
from dgem_matrix.flows.launch import Outcome, Watched
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.alert import failure
from dgem_matrix.store.summary import Summary

DONE, RECOVERED = "dgem.matrix.done", "dgem.matrix.recovered"
_PATIENCE = 3600.0  # seconds, for a server that is away
_PAUSE = 2.0


async def _patiently(call: Callable[[PrefectClient], Awaitable[object]]) -> None:
    deadline = time.monotonic() + _PATIENCE
    with temporary_settings({"client.max_retries": 0}):  # its own waits grow to minutes
        while True:
            try:
                async with get_client() as client:
                    await call(client)
                    return
            except httpx.HTTPError as error:
                if not is_transient_http_error(error) or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_PAUSE)


async def wait_for_server() -> None:
    await _patiently(lambda client: client.read_flows(limit=1))


async def _post(name: str, fields: Json) -> None:
    id = uuid4()  # the server acts once on an id, even if only its answer was lost

    async def post(client: PrefectClient) -> None:
        related, resource = await related_resources_from_run_context(client), resource_of(fields)
        event = Event(id=id, occurred=datetime.now(UTC), event=name, resource=resource, related=related, payload=fields)
        await client.request("POST", "/events", json=[event.model_dump(mode="json")])

    await _patiently(post)


def _recovery(summary: Summary, by_target: dict[str, Incidents]) -> Json | None:
    closed = {target: incidents.closed for target, incidents in by_target.items() if incidents.closed}
    lines = (
        f"{target} has recovered from the {'FAIL' if ones[-1].gates else 'outage'} in {ones[-1].run_id}"
        + (f", and is now {summary.overall[target]}." if target in summary.overall else ".")
        for target, ones in closed.items()
    )
    text = f"dgem-matrix {summary.tier} {summary.run_id}: {' '.join(lines)}"
    failed_runs = list(dict.fromkeys(one.run_id for ones in closed.values() for one in ones))
    return {"text": text, "targets": list(closed), "failed_runs": failed_runs} if closed else None


async def tell(watched: Watched, outcome: Outcome, summary: Summary, done: Json, links: Json) -> None:
    """`done` holds the fields of the run's last event."""
    why = failure(summary, outcome.worst, links["report_url"]) if done["verdict"] == "FAIL" else {}
    await _post(DONE, done | links | why)
    try:
        by_target = {
            target: await asyncio.to_thread(incidents_of, watched.output, summary, target, watched.scheduled)
            for target in (one.name for one in summary.targets)
        }
        if recovery := _recovery(summary, by_target):
            await _post(RECOVERED, {key: done[key] for key in ("run_id", "tier", "report")} | links | recovery)
        for incidents in by_target.values():
            await asyncio.to_thread(incidents.save)
    except StoreError as error:
        get_run_logger().error("the record of open alerts was not kept: %s", error)
