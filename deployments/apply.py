"""Bringing the server to what is wanted, and touching nothing that is already so."""

from collections.abc import Iterator

from prefect.client.orchestration import SyncPrefectClient

from dgem_matrix.deployments.automations import apply_automations
from dgem_matrix.deployments.destination import apply_destination
from dgem_matrix.deployments.pools import apply_pool
from dgem_matrix.deployments.schedules import apply_deployments
from dgem_matrix.deployments.spec import Action, Spec, outcome
from dgem_matrix.errors import InputError
from dgem_matrix.flows.targets import save_target, saved_targets


def _apply_targets(spec: Spec, write: bool) -> Iterator[Action]:
    saved = saved_targets()
    for name, text in spec.targets.items():
        if name in spec.configured:
            continue
        found = saved.get(name, {})
        if text is None and not found:  # not repeated: it may be an address
            raise InputError(f"--target takes NAME=URL, or the name of a saved target ({', '.join(saved) or 'none'})")
        change = outcome(found.get("target"), text or found["target"])
        if change == "update" and found.get("token"):  # keeping it could send it to another host
            raise InputError(f"target {name} has a saved token: change it with `dgem-matrix target add`")
        if write and text and change != "keep":
            save_target(text)
        yield Action(change, f"target {name}")


def apply(client: SyncPrefectClient, spec: Spec, write: bool) -> Iterator[Action]:
    yield from _apply_targets(spec, write)
    if spec.pool:
        yield apply_pool(client, spec.pool, write)
    yield from apply_deployments(client, spec, write)
    destination, changes = apply_destination(client, spec, write)
    yield from changes
    yield from apply_automations(client, spec, destination, write)
