import sys
from contextlib import ExitStack

import pytest

from tests.support.scripted import scripted


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(scripted(script))


@pytest.fixture
def sweep(command, monkeypatch):
    """Sweeps cases.jsonl into `out`. Other keywords are targets: a server, or the text after `name=`."""
    monkeypatch.setattr(sys, "path", list(sys.path))  # an adapter adds the working directory

    def call(*flags, out="out", **targets):
        named = [f"--target={name}={getattr(place, 'url', place)}" for name, place in targets.items()]
        return command("sweep", "--cases", "cases.jsonl", *named, *(["--out-dir", out] if out else []), *flags)

    yield call
    sys.modules.pop("own_sdk", None)
