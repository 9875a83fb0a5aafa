"""The simulated server that some settings ask for."""

from collections.abc import Mapping
from functools import cache, partial

from dgem_matrix.definition.base import Tier
from dgem_matrix.errors import InputError
from dgem_matrix.standin.base import Simulated
from dgem_matrix.standin.chat.server import ChatStandIn
from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import StandIn
from dgem_matrix.standin.settings import Settings


def stand_ins(servers: Mapping[str, Settings], matrix: str, tier: Tier | None = None) -> dict[str, Simulated]:
    """Only a dgem server needs the matrix, whose cases it answers from."""
    key = cache(partial(key_for, matrix, tier))
    for settings in servers.values():
        if settings.only is not None and settings.only not in key().groups:
            raise InputError(f"--only {settings.only!r} is no suite or subset whose cases the stand-in has")
    return {
        name: ChatStandIn(one) if one.protocol == "openai" else StandIn(key(), one) for name, one in servers.items()
    }
