"""One target's responses, whichever kind of file they come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.store import legacy
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Header, Source, Step, TargetEntry
from dgem_matrix.store.reference import PINNED, Reference
from dgem_matrix.store.rows import Row, receipt


@dataclass
class Recording:
    target: TargetEntry  # with its `source`
    receipts: dict[Step, Json]
    case_digests: dict[str, str]  # by suite
    clients: Mapping[str, str | None]

    def rows(self, suite: str) -> list[list[Row]]:
        """By run."""
        return [
            found["cases"]
            for step, found in sorted(self.receipts.items(), key=lambda item: item[0].run)
            if step.suite == suite and found.get("kind") == "systemone"
        ]


def only_target(header: Header, wanted: str | None, how: str) -> TargetEntry:
    names = [target.name for target in header.targets if target.role != "competitor"]
    if (name := wanted or (names[0] if len(names) == 1 else "")) not in names:
        raise InputError(f"say with {how} whose answers to take: {', '.join(names)}")
    return header.target(name)


def recording_in(directory: RunDirectory, entry: TargetEntry) -> Recording:
    """A quick run's repeats are left out, being a biased sample."""
    manifest, header = directory.manifest, directory.manifest.header
    receipts = {step: found for step, found in directory.receipts(entry.name) if step.run == 1 or not header.quick}
    legacy.add_requests(directory, receipts)
    source = entry.source or Source(run_ids=[manifest.run_id], recorded=header.finished)
    return Recording(
        entry.model_copy(update={"source": source}, deep=True), receipts, header.case_digests, header.clients
    )


def recording_of(reference: Reference) -> Recording:
    source = reference.source or legacy.source_of(reference)
    receipts = {
        (step := Step(name, PINNED, run)): receipt(step, cast(list[Row], rows))
        for name, suite in reference.suites.items()
        for run, rows in enumerate(suite.runs, 1)
    }
    return Recording(
        TargetEntry(name=PINNED, role="reference", source=source),
        receipts,
        {name: suite.case_digest for name, suite in reference.suites.items()},
        {name: suite.client for name, suite in reference.suites.items()},
    )
