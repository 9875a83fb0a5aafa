"""A deployment with nothing to judge by takes its first sound runs as its reference."""

from dataclasses import dataclass

from dgem_matrix import limits
from dgem_matrix.engine.pinning import pin
from dgem_matrix.engine.plan import Plan
from dgem_matrix.engine.sides import open_recorded
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.store.directory import MANIFEST
from dgem_matrix.store.location import Location
from dgem_matrix.store.reference import FILE, PINNED, Reference, read_reference
from dgem_matrix.store.summary import Summary

RUNS = 7
NOTE = f"This deployment has no baseline or reference, so its first {RUNS} sound runs are its reference."


def _has_nothing_to_judge_by(plan: Plan) -> bool:
    """A floor does not count, since it shows only a collapse. A run has one reference, so it takes one target."""
    sizes = {name: len(cases) for name, cases in plan.cases.items() if name in plan.matrix.paired}
    published = {name for name, suite in plan.matrix.reference.suites.items() if suite.basis != "reported"}
    unjudged = sum(size for name, size in sizes.items() if name not in published)
    is_alone = len(plan.names) == 1 and not plan.baseline
    return is_alone and plan.matrix.rule == "v3" and unjudged > sum(sizes.values()) / 2


def _joined(earlier: Reference, new: Reference) -> Reference:
    """It keeps the date of its first run."""
    suites = dict(earlier.suites)
    for name, suite in new.suites.items():
        runs = (suites[name].runs if name in suites else []) + suite.runs
        suites[name] = suite.model_copy(update={"runs": runs[-limits.REFERENCE_RUNS :]})
    sources = earlier.sources + new.sources
    source = earlier.source and earlier.source.model_copy(update={"run_ids": [one["run_id"] for one in sources]})
    return earlier.model_copy(update={"sources": sources, "source": source, "suites": suites})


@dataclass(frozen=True)
class OwnReference:
    file: Location

    def _read(self) -> Reference | None:
        return read_reference(str(self.file)) if self.file.exists() else None

    def is_complete(self) -> bool:
        return (reference := self._read()) is not None and len(reference.sources) >= RUNS

    def judge_of(self, run: Location) -> str | None:
        """A resumed run keeps the reference that it began with, which may have grown since."""
        file = run / FILE if (run / MANIFEST).exists() else self.file
        return str(file) if file.exists() else None

    def grow(self, run: Location, summary: Summary) -> str | None:
        """Says what became of the run, unless the reference is complete."""
        earlier = self._read()
        taken = [one["run_id"] for one in earlier.sources] if earlier else []
        if len(taken) >= RUNS or summary.run_id in taken:
            return None
        flagged = [one.gate for one in summary.gates if one.verdict in ("FAIL", "REVIEW") and one.gate != "evidence"]
        if flagged:
            return f"This run was not added to it, because of its gate {flagged[0]}."
        if earlier and not summary.pinned_reference:
            return "This run was not added to it, because it began before the first and was not compared with it."
        try:
            new = pin([open_recorded(PINNED, str(run))])
        except InputError as error:
            return f"This run was not added to it: {error}"
        self.file.write((_joined(earlier, new) if earlier else new).encode())
        return f"This run is number {len(taken) + 1} of them, in {self.file}."


def own_reference(plan: Plan, output: Location) -> OwnReference | None:
    """One for each tier, target and set of cases: other cases begin another."""
    if not _has_nothing_to_judge_by(plan):
        return None
    cases = fingerprint([plan.case_digests, plan.clients])[:8]
    return OwnReference(output / "references" / f"{plan.tier}-{plan.names[0]}-{cases}.json")
