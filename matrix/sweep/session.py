"""A sweep in progress. Each answer is graded and in the journal the moment it arrives."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from dgem_matrix.cases.model import Case
from dgem_matrix.errors import AnswersMissing, StoreError, TargetStopped
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import now
from dgem_matrix.suites.work import in_parallel
from dgem_matrix.sweep.asking import Asker, asker_for
from dgem_matrix.sweep.grading import graded, up_to_date
from dgem_matrix.sweep.ledger import CaseEntry, Ledger, Trial
from dgem_matrix.sweep.opening import NOT_ASKED, earlier_sitting, empty_ledger, held
from dgem_matrix.sweep.plan import SweepPlan
from dgem_matrix.sweep.publish import publish
from dgem_matrix.sweep.store import save_ledger


def _key(model: str, number: int, case: Case) -> str:
    return f"{model}/{number}/{case.id}"


class SweepSession:
    def __init__(self, plan: SweepPlan, ledger: Ledger, journal: Journal, askers: dict[str, Asker]) -> None:
        self.plan, self.ledger = plan, ledger
        self._journal, self._askers = journal, askers
        self._cases = list(zip(plan.cases, ledger.cases, strict=True))
        # Keys, by model, that it would be no use to ask again in this sitting.
        self._settled: dict[str, set[str]] = {model: set() for model in plan.models}

    def shares(self) -> dict[str, float]:
        each = len(self._cases) * self.ledger.trials
        return {model: len(keys) / each for model, keys in self._settled.items()}

    def take_up(self, old: Ledger) -> None:
        """Keeps every whole answer of earlier sittings, from their ledger and their journal."""
        earlier = {entry.case_id: entry for entry in old.cases}
        for case, entry in self._cases:
            before = earlier[case.id]
            for model, cell in before.cells.items():
                for number, trial in enumerate(cell.trials, 1):
                    key, grader = _key(model, number, case), before.grader_fingerprint
                    if key in self._journal.entries:
                        grader, stored = self._journal.entries.pop(key)
                        trial = Trial.model_validate(stored)
                    trial = up_to_date(trial, case, grader == entry.grader_fingerprint, self.plan.redactor)
                    if trial.is_final and not (trial.grader_error and trial.redacted):
                        entry.cells[model].trials[number - 1] = trial
                        self._settled[model].add(key)

    async def run_trial(self, model: str, number: int, last_attempt: bool) -> int:
        """Asks the cases that still lack this trial of this model. Returns how many of all cases pass it."""
        passing: list[str | None] = []

        async def ask(pair: tuple[Case, CaseEntry]) -> None:
            case, entry = pair
            answer = await self._askers[model].ask(self.plan.messages[case.id])
            trial, key = answer.trial, _key(model, number, case)
            if answer.said is not None:
                trial = graded(trial, case, answer.said, self.plan.redactor)
            if trial.is_final:
                self._journal.add(key, [entry.grader_fingerprint, trial])
                del self._journal.entries[key]  # the ledger has it, and a copy would double the memory
            entry.cells[model].trials[number - 1] = trial
            if answer.passing and not last_attempt:
                passing.append(trial.error)
            else:
                self._settled[model].add(key)

        wanted = [pair for pair in self._cases if _key(model, number, pair[0]) not in self._settled[model]]
        try:
            await in_parallel(wanted, ask, self.plan.settings.workers)
        except TargetStopped as error:
            for _, entry in wanted:
                if entry.cells[model].trials[number - 1] is NOT_ASKED:
                    entry.cells[model].trials[number - 1] = Trial(error=str(error), refusal="error")
            raise
        if passing:
            raise AnswersMissing(f"{len(passing)} request(s) failed, the last with {passing[-1]}")
        return sum(bool(entry.cells[model].trials[number - 1].passed) for _, entry in self._cases)


@asynccontextmanager
async def open_sweep(plan: SweepPlan, location: Location) -> AsyncIterator[SweepSession]:
    """The ledger is written before the first call, and again when the block ends without an error."""
    async with AsyncExitStack() as stack:
        path = stack.enter_context(held(location, plan.settings.resume))
        ledger = empty_ledger(plan)
        if old := earlier_sitting(location, ledger):
            ledger.key, ledger.started, ledger.regraded_from = old.key, old.started, old.regraded_from
        askers = {
            name: await stack.enter_async_context(aclosing(asker_for(model, plan)))
            for name, model in plan.models.items()
        }

        def stop_asking(cause: str) -> None:
            for asker in askers.values():
                asker.stop(cause)

        with Journal(path, f"sweep-{ledger.key}", stop_asking) as journal:
            session = SweepSession(plan, ledger, journal, askers)
            if old:
                session.take_up(old)
            save_ledger(location, ledger)
            yield session
        ledger.finished = now()
        try:
            publish(location, ledger)
        except StoreError as error:
            raise StoreError(f"{error}. The answers are kept in {path}; --resume writes them") from None
        journal.discard()
