"""One answer from one model, whichever way it is reached."""

import asyncio
import time
from dataclasses import dataclass
from typing import Protocol

from dgem_matrix import limits
from dgem_matrix.client import openai
from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.endpoint import GIVE_UPS_BEFORE_STOP, Endpoint, Server
from dgem_matrix.client.target import Target
from dgem_matrix.errors import TargetStopped
from dgem_matrix.jsonio import Json
from dgem_matrix.refusals import NO_CONTENT
from dgem_matrix.sweep.adapters import describe_error
from dgem_matrix.sweep.ledger import Trial
from dgem_matrix.sweep.models import Model
from dgem_matrix.sweep.plan import SweepPlan


@dataclass
class Answer:
    trial: Trial  # not graded yet
    said: str | None = None  # not redacted, so graded but never stored
    passing: bool = False  # an error that may be gone on another attempt


class Asker(Protocol):
    async def ask(self, messages: list[Json]) -> Answer: ...

    def stop(self, cause: str) -> None: ...

    async def aclose(self) -> None: ...


class ServerAsker:
    def __init__(self, model: Model, target: Target, plan: SweepPlan) -> None:
        self._parameters = model.parameters
        server, credentials = Server(plan.settings.workers), credentials_for(target, plan.redactor)
        credentials.check()
        self._endpoint = Endpoint(target, credentials, server, plan.redactor, plan.policy, plan.settings.timeout)

    async def ask(self, messages: list[Json]) -> Answer:
        done, said = await openai.complete(self._endpoint, messages, self._parameters)
        status = f"HTTP {done.status}" if isinstance(done.status, int) else None
        trial = Trial(
            output=done.text,
            error=f"{status}: {done.error}" if status and done.error not in (None, status) else done.error,
            refusal=done.refusal,
            wall_ms=round(done.wall_ms, 1),
            served_model=done.served_model,
        )
        return Answer(trial, said, done.passing)

    def stop(self, cause: str) -> None:
        self._endpoint.stop(cause)

    async def aclose(self) -> None:
        await self._endpoint.aclose()


class AdapterAsker:
    """Nothing is retried here: an SDK does that itself, and only it knows which of its errors pass."""

    def __init__(self, model: Model, plan: SweepPlan) -> None:
        self._model, self._adapter = model, plan.adapters[model.name]
        self._redactor, self._timeout = plan.redactor, plan.settings.timeout
        self._places = asyncio.Semaphore(plan.settings.workers)
        self._next_start = 0.0
        self._timeouts_in_a_row = 0
        self._stopped: str | None = None

    def stop(self, cause: str) -> None:
        self._stopped = self._stopped or f"target stopped: {cause}"

    async def ask(self, messages: list[Json]) -> Answer:
        async with self._places:
            while (wait := self._next_start - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if self._timeouts_in_a_row >= GIVE_UPS_BEFORE_STOP:
                self.stop(f"{GIVE_UPS_BEFORE_STOP} calls in a row gave no answer in time")
            if self._stopped:
                raise TargetStopped(self._stopped)
            started = time.monotonic()
            self._next_start = started + 60 / self._model.rpm if self._model.rpm else 0.0
            said, error = await self._call(messages)
        trial = Trial(
            output=said and self._redactor.text(said),
            error=error,
            refusal="error" if error else None,
            wall_ms=round((time.monotonic() - started) * 1000, 1),
        )
        return Answer(trial, said)

    async def _call(self, messages: list[Json]) -> tuple[str | None, str | None]:
        """The text, or the error."""
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                said = await self._adapter(self._model, messages)
        except (Exception, SystemExit) as error:
            late = f"no answer within {self._timeout:g} s"
            return None, late if deadline.expired() else describe_error(error, self._redactor)
        finally:
            self._timeouts_in_a_row = self._timeouts_in_a_row + 1 if deadline.expired() else 0
        if not isinstance(said, str | None):
            return None, f"the adapter returned {type(said).__name__}, not text"
        if said is None or not said.strip():
            return None, NO_CONTENT
        if len(said) > limits.RESPONSE_BYTES:
            return None, f"answer larger than {limits.RESPONSE_BYTES // limits.MIB} MiB"
        return said, None

    async def aclose(self) -> None:
        pass


def asker_for(model: Model, plan: SweepPlan) -> Asker:
    return ServerAsker(model, model.target, plan) if model.target else AdapterAsker(model, plan)
