"""Concurrency that adapts, on simulated servers and a clock that never waits."""

import asyncio
from dataclasses import replace

import pytest

from benchmarks.batching import ROWS, SPREADS, InstantLoop, Shape, ask, measure
from dgem_matrix.client.slots import AdaptiveSlots, Slots
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import TargetStopped


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(
    ("server", "times_the_limit", "most_in_flight"),
    [
        ("64 slots, 1 s, 750 calls", 1.3, 160),
        ("4 slots", 1.1, 12),
        ("1 slot, 10 s, 100 calls", 1.1, 12),
        ("20 a second", 1.11, 48),
        ("20 a second, with `Retry-After`", 1.11, 48),
        ("64 slots, halved after 10 s, 3,000 calls", 1.1, 90),
        ("24 slots and no queue", 1.1, 24),
    ],
)
def test_it_fills_the_server_and_no_more(server, times_the_limit, most_in_flight, spread):
    found = measure(replace(ROWS[server], spread=spread), seed=1)
    assert found.times_the_limit <= times_the_limit and found.settled <= most_in_flight
    assert found.refused < 0.05 and not found.lost


def test_only_chat_servers_of_unstated_capacity_get_it(tmp_path):
    def slots(target, **flags):
        plan = make_plan(
            RunSettings(tier="T0", matrix="builtin", only=["health"], **flags), [target := parse_target(target)]
        )
        return type(plan.slots_for(target)), plan.slots_for(target).limit

    chat = "a=http://127.0.0.1:9#protocol=openai"
    assert slots(chat) == (AdaptiveSlots, 8)
    assert (slots(chat, workers=2), slots("a=http://127.0.0.1:9")) == ((Slots, 4), (Slots, 8))


def test_a_server_that_refuses_everything_is_given_up_in_minutes():
    with asyncio.Runner(loop_factory=InstantLoop) as runner:
        with pytest.raises(TargetStopped):
            runner.run(ask(Shape(8, chance_refusals=1), 0, AdaptiveSlots(300, 1)))
        assert runner.get_loop().time() < 120
