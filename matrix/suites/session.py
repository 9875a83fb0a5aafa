"""A run in progress: its endpoints, and each step from first request to receipt."""

import asyncio
import time
import traceback
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from dgem_matrix import limits
from dgem_matrix.client.binary import Binary
from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.errors import MatrixError, StepFailed
from dgem_matrix.events import Events
from dgem_matrix.jsonio import Json
from dgem_matrix.store.cases import encode_cases, file_name
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Step, TargetEntry, now
from dgem_matrix.suites import contract, decisions, golden, health, kit, latency, probes
from dgem_matrix.suites.opening import refuse_resume
from dgem_matrix.suites.plan import Plan
from dgem_matrix.suites.progress import Progress
from dgem_matrix.suites.quick import cases_to_repeat
from dgem_matrix.suites.work import Work

RUNNERS: dict[str, Callable[[Work], Awaitable[Json]]] = {
    "contract": contract.run,
    "dgem": decisions.run,
    "systemone": decisions.run,
    "golden": golden.run,
    "latency": latency.run,
    "adapter_probes": probes.run,
    "kit_compat": kit.run,
}


class Session:
    def __init__(self, plan: Plan, directory: RunDirectory, events: Events) -> None:
        self.plan = plan
        self.directory = directory
        self.events = events
        widest_first = sorted(plan.targets.values(), key=plan.width, reverse=True)  # on a shared URL the least wins
        servers = {target.base: Server(plan.width(target)) for target in widest_first}
        self.endpoints = {
            name: Endpoint(
                target,
                credentials_for(target, plan.redactor),
                servers[target.base],
                plan.redactor,
                plan.policy,
                plan.settings.timeout,
            )
            for name, target in plan.targets.items()
        }
        for name, endpoint in self.endpoints.items():
            self._keep_facts(endpoint, self._entry(name))
        self.winding_down: dict[Step, asyncio.Event] = defaultdict(asyncio.Event)
        self._binary = Binary(plan.binary, plan.checkout) if plan.binary else None
        self._floor = asyncio.Lock()
        self._journals: dict[Step, Journal] = {}
        self.progress = Progress(plan, directory, self._journals)
        self._raised_at: dict[Step, str] = {}

    async def aclose(self) -> None:
        for endpoint in self.endpoints.values():
            await endpoint.aclose()

    def _keep_facts(self, endpoint: Endpoint, entry: TargetEntry) -> None:
        """What replies show of a target goes into the manifest at once, so that a resumed run knows it."""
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

        def refused(names: frozenset[str]) -> None:
            entry.asked_without = sorted(names)
            self.directory.save()

        endpoint.on_served_model, endpoint.on_refused_parameters = served, refused
        endpoint.refused_parameters = frozenset(entry.asked_without) or None

    def _keep_cases(self) -> None:
        """After the asking, so that it does not delay the first request, and every token is known to the redactor."""
        for name, cases in self.plan.cases.items():
            suite = self.plan.matrix.suites[name]
            if suite.has_cases and not suite.frozen:
                digest = self.directory.write(file_name(name), encode_cases(cases, self.plan.redactor))
                self.directory.manifest.matrix.case_files[name] = digest

    def _entry(self, target: str) -> TargetEntry:
        return next(entry for entry in self.directory.manifest.matrix.targets if entry.name == target)

    async def check_health(self, target: str) -> None:
        """Runs in every sitting, with or without a health suite: answers of two server versions must not mix."""
        endpoint, entry = self.endpoints[target], self._entry(target)
        if endpoint.target.options.protocol == "systemone":  # it has no route to ask
            return
        started = time.monotonic()
        receipt = await health.check(endpoint, self.plan.settings.health_wait)
        version = health.version_of(receipt["body"])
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
            if self.plan.kind(step) == "health" and (unfinished or receipt["ok"]):
                self._keep(step, receipt, started)
        self.directory.save()
        await self.directory.settled()

    async def run_step(self, step: Step, last_attempt: bool) -> str:
        """Returns the receipt's name."""
        try:
            return await self._run(step, last_attempt)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self._raised_at[step] = f"{Path(frame.filename).name}:{frame.lineno}"
            if isinstance(error, MatrixError):
                raise
            raise StepFailed(self.plan.redactor.text(f"{type(error).__name__}: {error}")) from None

    async def _run(self, step: Step, last_attempt: bool) -> str:
        if entry := self.directory.entry(step):
            return entry.path
        started = time.monotonic()
        endpoint, suite = self.endpoints[step.target], self.plan.matrix.suites[step.suite]
        endpoint.raise_if_stopped()
        cases = self.plan.cases[step.suite]
        if self.plan.settings.quick and step.run > 1:
            cases = cases_to_repeat(self.plan, self.directory, step)
        with Journal(self.directory.path, step.name, endpoint.stop) as journal:
            self._journals[step] = journal
            work = Work(
                step=step,
                suite=suite,
                cases=cases,
                settings=self.plan.settings,
                endpoint=endpoint,
                binary=self._binary if suite.can_use_binary and endpoint.target.is_dgem else None,
                journal=journal,
                last_attempt=last_attempt,
                winding_down=self.winding_down[step],
                floor=self._floor,
            )
            path = self._keep(step, await RUNNERS[suite.kind](work), started)
        journal.discard()
        del self._journals[step]
        await self.directory.settled()
        return path

    def _keep(self, step: Step, receipt: Json, started: float) -> str:
        entry = self.directory.add_receipt(step, self.plan.kind(step), receipt, time.monotonic() - started)
        self._announce(step, seconds=entry.seconds, status="ok")
        return entry.path

    def record_failure(self, step: Step, error: Exception) -> None:
        cause = self.plan.redactor.text(str(error))[: limits.ERROR_CHARS]
        self._announce(step, status="error", error=cause, where=self._raised_at.get(step, ""))
        self.directory.add_failure(step, cause)

    def _announce(self, step: Step, **outcome: object) -> None:
        perm = {} if self.plan.kind(step) == "latency" else {"perm": step.perm or ""}
        self.events.emit("suite", suite=step.suite, target=step.target, run=step.run, **perm, **outcome)

    async def finish(self) -> None:
        async def read_again(name: str, endpoint: Endpoint) -> None:
            entry = self._entry(name)
            # A change that an earlier sitting saw stays on record.
            if entry.health and not endpoint.stopped and entry.health_at_end in ({}, entry.health):
                entry.health_at_end = await health.read_version(endpoint)

        await asyncio.gather(*(read_again(name, endpoint) for name, endpoint in self.endpoints.items()))
        self._keep_cases()
        self.directory.manifest.matrix.finished = now()
        self.directory.save()
