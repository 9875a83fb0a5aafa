"""A run in progress: its endpoints, and each step from first request to receipt."""

import asyncio
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dgem_matrix import limits
from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.endpoint import Endpoint, Server, Traffic, traffic
from dgem_matrix.client.retry import is_transient
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import AnswerSuite
from dgem_matrix.engine.plan import Plan
from dgem_matrix.engine.progress import Progress
from dgem_matrix.engine.resume import refuse_resume
from dgem_matrix.errors import AnswersMissing, MatrixError, StepFailed, TargetStopped
from dgem_matrix.events import Events
from dgem_matrix.jsonio import Json, dig, finite
from dgem_matrix.store.cases import encode_cases, file_name
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Retries, Step, now
from dgem_matrix.store.rows import is_final
from dgem_matrix.suites import health
from dgem_matrix.suites.context import Activity, StepContext

if TYPE_CHECKING:
    from dgem_matrix.engine.lockstep import Lockstep


def _lockstep(plan: Plan) -> Lockstep | None:
    from dgem_matrix.engine.lockstep import Lockstep, lockstep_steps  # numpy and scipy would delay other runs

    return Lockstep(plan, steps) if (steps := lockstep_steps(plan)) else None


class Session:
    def __init__(self, plan: Plan, directory: RunDirectory, events: Events) -> None:
        self.plan = plan
        self.directory = directory
        self.events = events
        widest_first = sorted(
            plan.targets.values(), key=plan.concurrency, reverse=True
        )  # on a shared URL the least wins
        servers = {plan.server_of(target): Server(plan.slots_for(target)) for target in widest_first}
        self.endpoints = {
            name: self._endpoint(target, servers[plan.server_of(target)]) for name, target in plan.targets.items()
        }
        self.winding_down: dict[Step, asyncio.Event] = defaultdict(asyncio.Event)
        self._latency_lock, self._activity = asyncio.Lock(), Activity()
        self._journals: dict[Step, Journal] = {}
        self.progress = Progress(plan, directory, self._journals, self.endpoints)
        self.retries: dict[Step, Retries] = {}  # of each step's latest attempt
        self._raised_at: dict[Step, str] = {}
        self._has_asked = False
        self.lockstep = _lockstep(plan) if plan.settings.quick and not directory.manifest.header.asks_all else None

    def in_lockstep(self, step: Step) -> bool:
        return self.lockstep is not None and step in self.lockstep.steps

    @property
    def has_stopped_early(self) -> bool:
        return bool(self.lockstep and self.lockstep.stopped)

    async def aclose(self) -> None:
        for endpoint in self.endpoints.values():
            await endpoint.aclose()

    def _endpoint(self, target: Target, server: Server) -> Endpoint:
        """What replies show of a target goes into the manifest at once, so that a resumed run knows it."""
        plan, entry = self.plan, self.directory.manifest.header.target(target.name)
        target, credentials = (
            replace(target, without=frozenset(entry.asked_without)),
            credentials_for(target, plan.redactor),
        )
        endpoint = Endpoint(target, credentials, server, plan.redactor, plan.policy, plan.settings.timeout)
        sole = entry.served_models[0] if len(entry.served_models) == 1 else None  # with several, a gate decides

        def served(name: str) -> None:
            nonlocal sole
            if sole and name != sole:
                endpoint.stop("it serves another model")
                difference = f"{entry.name} answered as {sole} and now answers as {name}"
                raise refuse_resume(self.directory.location, difference)
            sole = None
            if name not in entry.served_models and len(entry.served_models) < limits.SERVED_MODELS:
                entry.served_models.append(name)
                self.directory.save()

        def changed(target: Target) -> None:
            entry.asked_without = sorted(target.without)
            entry.model = target.options.model and plan.redactor.text(target.options.model)
            self.directory.save()

        endpoint.on_served_model, endpoint.on_change = served, changed
        return endpoint

    def _keep_cases(self) -> None:
        """After the asking, so that it does not delay the first request, and every token is known to the redactor."""
        for name, cases in self.plan.cases.items():
            suite = self.plan.matrix.suites[name]
            if isinstance(suite, AnswerSuite) and not suite.frozen:
                digest = self.directory.write(file_name(name), encode_cases(cases, self.plan.redactor))
                self.directory.manifest.header.case_files[name] = digest

    def _take_listed_model(self, endpoint: Endpoint, listed: object) -> None:
        options, wanted = endpoint.target.options, self.plan.settings.command in ("compare", "record")
        if (
            wanted
            and not options.model
            and isinstance(listed, list)
            and len(listed) == 1
            and isinstance(listed[0], str)
        ):
            endpoint.learn(replace(endpoint.target, options=options.model_copy(update={"model": listed[0]})))

    async def _shake_hands(self, target: str) -> None:
        """Only for requests of our own wording: the user's go as they are."""
        endpoint, entry = self.endpoints[target], self.directory.manifest.header.target(target)
        due = (step for step in self.plan.steps if step.target == target and not self.directory.entry(step))
        needs = self.plan.own_requests(due)
        if needs and endpoint.target.protocol.has_handshake and not (entry.had_handshake or endpoint.stopped):
            with suppress(TargetStopped):
                entry.had_handshake = await endpoint.target.protocol.handshake(endpoint, "timing" in needs)
            self.directory.save()

    async def greet(self, target: str) -> None:
        await self._check_health(target)
        await self._shake_hands(target)

    async def _check_health(self, target: str) -> None:
        """With or without a health suite, since answers of two server versions must not mix. A sweep only chats."""
        endpoint, entry = self.endpoints[target], self.directory.manifest.header.target(target)
        started, patience = time.monotonic(), self.plan.settings.health_wait
        if self.plan.mode == "sweep" or (reply := await health.probe(endpoint, patience)) is None:
            return
        receipt, version = health.health_receipt(endpoint, reply, patience), health.version_of(endpoint, reply)
        self._take_listed_model(endpoint, dig(reply.body, "models"))
        entry.context_tokens = entry.context_tokens or int(finite(dig(reply.body, "context")) or 0) or None
        endpoint.learn(replace(endpoint.target, context_tokens=entry.context_tokens))
        if entry.health and version and version != entry.health:
            raise refuse_resume(
                self.directory.location, f"the server version of {target} was {entry.health} and is now {version}"
            )
        if entry.health and not version:
            endpoint.stop("its version could not be read again")
        steps = [step for step in self.plan.steps if step.target == target]
        unfinished = any(self.directory.entry(step) is None for step in steps)
        entry.health = entry.health or version
        for step in steps:
            if self.plan.suite(step).stage == "health" and (unfinished or receipt["ok"]):
                self._keep(step, receipt, started)
        self.directory.save()
        await self.directory.settled()

    async def run_step(self, step: Step, last_attempt: bool) -> str:
        """Returns the receipt's name."""
        traffic.set(counts := Traffic())
        again = False
        try:
            return await self._run(step, last_attempt)
        except Exception as error:
            again = isinstance(error, AnswersMissing)
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self._raised_at[step] = f"{Path(frame.filename).name}:{frame.lineno}"
            if isinstance(error, MatrixError):
                raise
            raise StepFailed(self.plan.redactor.text(f"{type(error).__name__}: {error}")) from None
        finally:
            self.retries[step] = Retries(requests=counts.sent, causes=counts.retried, steps=int(again))
            self.directory.manifest.header.target(step.target).retries.add(self.retries[step])

    async def _run(self, step: Step, last_attempt: bool) -> str:
        if entry := self.directory.entry(step):
            return entry.path
        started, self._has_asked = time.monotonic(), True
        endpoint, cases = self.endpoints[step.target], self.plan.sampler.cases(step, self.directory)
        if not self.plan.mends_gaps:
            endpoint.raise_if_stopped()
        with Journal(self.directory.path, step.name, endpoint.stop) as journal:
            self._journals[step] = journal
            context = StepContext(
                step,
                cases,
                self.plan,
                endpoint,
                journal,
                last_attempt,
                self.winding_down[step],
                self._latency_lock,
                self._activity,
                self.lockstep if self.in_lockstep(step) else None,
            )
            receipt = await self.plan.suite(step).record(context)
            if self.lockstep and self.lockstep.stopped:  # saved with the first receipt that lacks cases
                self.directory.manifest.header.stopped_early = self.lockstep.stopped
            path = self._keep(step, receipt, started)
        journal.discard()
        del self._journals[step]
        await self.directory.settled()
        return path

    def _keep(self, step: Step, receipt: Json, started: float) -> str:
        entry = self.directory.add_receipt(step, self.plan.suite(step).kind, receipt, time.monotonic() - started)
        self._announce(step, seconds=entry.seconds, status="ok")
        return entry.path

    def step_ended(self, step: Step) -> None:
        """However it did: also from the cache, or after its last attempt."""
        self.winding_down[step].set()
        if self.lockstep and self.in_lockstep(step):
            if entry := self.directory.entry(step):
                self.lockstep.answered(step, self.directory.receipt(entry)["cases"])
            self.lockstep.ended(step)

    def record_failure(self, step: Step, error: Exception) -> None:
        cause = self.plan.redactor.text(str(error))[: limits.ERROR_CHARS]
        self._announce(step, status="error", error=cause, where=self._raised_at.get(step, ""))
        self.directory.add_failure(step, cause)

    def _announce(self, step: Step, **outcome: object) -> None:
        perm = {} if self.plan.suite(step).stage == "alone" else {"perm": step.perm or ""}
        self.events.emit("suite", suite=step.suite, target=step.target, run=step.run, **perm, **outcome)

    def gaps(self) -> int:
        """Answers that failed in transport, or that got no grade."""
        receipts = (found for _, found in self.directory.receipts() if found.get("kind") == "systemone")
        return sum(not is_final(row) or "grader_error" in row for found in receipts for row in found["cases"])

    async def _take_leave(self, name: str, endpoint: Endpoint) -> None:
        """Reads the version again, and notes a target that has gone."""
        manifest, reply = self.directory.manifest, None
        entry = manifest.header.target(name)
        # A change that an earlier attempt saw stays on record.
        if entry.health and not endpoint.stopped and entry.health_at_end in ({}, entry.health):
            reply = await health.probe(endpoint)
            entry.health_at_end = health.version_of(endpoint, reply) if reply else {}
        if endpoint.stopped and (endpoint.is_failing or any(one.config == name for one in manifest.failures)):
            entry.unreachable = endpoint.stopped.removeprefix("target stopped: ")[: limits.ERROR_CHARS]
        elif endpoint.is_failing and reply and is_transient(reply):  # too few requests were left to stop it
            entry.unreachable = reply.fault
        elif any(step.target == name and counts.requests for step, counts in self.retries.items()):
            entry.unreachable = None

    async def finish(self) -> None:
        await asyncio.gather(*(self._take_leave(name, endpoint) for name, endpoint in self.endpoints.items()))
        self._keep_cases()
        self.directory.manifest.header.stopped_early = self.lockstep.stopped if self.lockstep else {}
        if self._has_asked or not self.directory.manifest.header.finished:  # trends order runs by this time
            self.directory.manifest.header.finished = now()
        self.directory.save()
