"""One run at a time on a target."""

import asyncio

import pytest

from dgem_matrix.engine.targets import parse_target


async def hold(log, name, urls, shared, seconds=0.3):
    from dgem_matrix.flows.runtime.locks import exclusive

    targets = [parse_target(f"{name}{n}={url}") for n, url in enumerate(urls)]
    async with exclusive(targets, name, shared, lambda target: None):
        log.append(f"+{name}")
        await asyncio.sleep(seconds)
        log.append(f"-{name}")


@pytest.mark.parametrize("shared", [True, False])
def test_runs_on_one_address_take_turns_even_past_the_lease(prefect_api, monkeypatch, shared):
    monkeypatch.setenv("DGEM_MATRIX_LOCK_SECONDS", "1.5")
    urls, log = ["http://127.0.0.1:9/a", "http://127.0.0.1:9/b"], []

    async def both():
        await asyncio.gather(hold(log, "x", urls, shared, 2 * shared), hold(log, "y", urls[::-1], shared, 2 * shared))

    asyncio.run(both())
    assert log in (["+x", "-x", "+y", "-y"], ["+y", "-y", "+x", "-x"])


def test_a_lock_whose_holder_died_comes_free(prefect_api, monkeypatch):
    from dgem_matrix.flows.runtime import locks

    monkeypatch.setenv("DGEM_MATRIX_LOCK_SECONDS", "0.5")
    urls, log = ["http://127.0.0.1:9/c"], []

    async def nothing(*args):
        pass

    with monkeypatch.context() as patch:
        patch.setattr(locks, "_send", nothing)  # as after kill -9: never renewed, never released
        asyncio.run(hold(log, "dead", urls, True, 0))
    asyncio.run(asyncio.wait_for(hold(log, "next", urls, True, 0), 60))
    assert log[-1] == "-next"
