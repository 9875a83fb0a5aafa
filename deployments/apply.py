"""Bringing the server to what is wanted, and touching nothing that is already so."""

from collections.abc import Iterator

from prefect.client.orchestration import SyncPrefectClient

from dgem_matrix.deployments.automations import apply_automations
from dgem_matrix.deployments.destination import apply_destination
from dgem_matrix.deployments.pools import apply_pool
from dgem_matrix.deployments.schedules import apply_deployments
from dgem_matrix.deployments.wanted import Change, Wanted, outcome
from dgem_matrix.errors import InputError
from dgem_matrix.flows.targets import save_target, saved_targets


def _apply_targets(wanted: Wanted, write: bool) -> Iterator[Change]:
    saved = saved_targets()
    for name, text in wanted.targets.items():
        found = saved.get(name, {})
        if text is None and not found:  # not repeated: it may be an address
            raise InputError(f"--target takes NAME=URL, or the name of a saved target ({', '.join(saved) or 'none'})")
        change = outcome(found.get("target"), text or found["target"])
        if change == "update" and found.get("token"):  # keeping it could send it to another host
            raise InputError(f"target {name} has a saved token: change it with `dgem-matrix target add`")
        if write and text and change != "keep":
            save_target(text)
        yield Change(change, f"target {name}")


def apply(client: SyncPrefectClient, wanted: Wanted, write: bool) -> Iterator[Change]:
    yield from _apply_targets(wanted, write)
    if wanted.pool:
        yield apply_pool(client, wanted.pool, write)
    yield from apply_deployments(client, wanted, write)
    destination, changes = apply_destination(client, wanted, write)
    yield from changes
    yield from apply_automations(client, wanted, destination, write)
