"""Making a pinned reference from recorded runs."""

from collections.abc import Iterator, Sequence

import polars as pl

from dgem_matrix import limits
from dgem_matrix.errors import InputError
from dgem_matrix.gates.coverage import tolerated_errors
from dgem_matrix.gates.judge import judge, own_faults
from dgem_matrix.gates.model import AgainstReference, SubsetFloor, Verdict
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.changes import misses_text
from dgem_matrix.reports.details import detail
from dgem_matrix.scoring.pairing import with_odds
from dgem_matrix.scoring.run import RunScores, score_run
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Header, now
from dgem_matrix.store.reference import PinnedSuite, Reference

_KEPT = (
    "id",
    "case",
    "qid",
    "request",
    "subset",
    "K",
    "input_chars",
    "expected",
    "actual",
    "accurate",
    "confidence",
    "refusal",
)


def _target(header: Header, wanted: str | None) -> str:
    names = [target.name for target in header.targets if target.role != "competitor"]
    name = wanted or (names[0] if len(names) == 1 else None)
    if name not in names:
        raise InputError(f"say with --target whose answers to pin: {', '.join(names)}")
    return str(name)


def _objections(scores: RunScores, target: str, ignore_published: bool) -> Iterator[str]:
    header = scores.manifest.matrix
    if header.plan is None:
        yield "dgem's harness does not record which cases it asked"
    if header.left_out:
        yield f"it is partial, without {', '.join(header.left_out)}"
    if header.quick:
        yield "it is a --quick run, whose repeats are a biased sample"
    if not header.finished:
        yield "it did not finish"
    for gate in (*own_faults(scores, target), *judge(scores).gates):
        published = isinstance(gate.finding, AgainstReference | SubsetFloor)
        if gate.target == target and gate.verdict == Verdict.FAIL and not (published and ignore_published):
            hint = "; if this model is not meant to reach the published figures, add --ignore-published" * published
            yield f"{gate.gate} failed: {detail(gate)}{hint}"
    for (suite, name), tally in scores.tallies.items():
        if name == target and (tally.mostly_unanswered or tally.errors > tolerated_errors(scores, tally)):
            yield f"too much of {suite} went unanswered: {misses_text(tally.misses)}"
    if not any(rows["accurate"].any() for (_, name), rows in scores.repeats.items() if name == target):
        yield "it has no right answer that a later run could lose"


def _row(row: Json) -> Json:
    kept = {key: row[key] for key in _KEPT if row[key] is not None} | {"status": 200 if row["answered"] else None}
    if row["p_gold"] is None:
        return kept
    shares = zip(row["labels"], row["probabilities"], strict=True)
    rival = {label: p for label, p in shares if p == row["p_rival"] > 0 and label != row["expected"]}
    return kept | {"probabilities": {row["expected"]: row["p_gold"]} | dict(list(rival.items())[:1])}


def _runs(rows: pl.DataFrame) -> list[list[Json]]:
    return [list(map(_row, run.iter_rows(named=True))) for run in with_odds(rows).partition_by("run")]


def pin(locations: Sequence[str], target: str | None, ignore_published: bool) -> Reference:
    suites: dict[str, PinnedSuite] = {}
    sources: dict[str, Json] = {}
    for location in locations:
        directory = RunDirectory.open(location)
        manifest, header = directory.manifest, directory.manifest.matrix
        scores, name = score_run(directory, directory.matrix()), _target(header, target)
        if objection := next(_objections(scores, name, ignore_published), None):
            raise InputError(f"{location} cannot become a reference: {objection}")
        if manifest.address_salt in sources:
            raise InputError(f"{location} is given twice; copied answers are no repeats")
        health = next(one.health for one in header.targets if one.name == name)
        sources[manifest.address_salt] = {"run_id": manifest.run_id, "target": name, "health": health}
        for suite in (suite for suite, answerer in scores.suites if answerer == name):
            asked = {"case_digest": header.case_digests[suite], "client": header.clients.get(suite)}
            earlier = suites.get(suite)
            if earlier and earlier.model_dump(exclude={"runs"}) != asked:
                raise InputError(
                    f"{location} asked {suite} with other cases, wording or client than the runs before it"
                )
            runs = (earlier.runs if earlier else []) + _runs(scores.repeats[suite, name])
            suites[suite] = PinnedSuite.model_validate(asked | {"runs": runs[-limits.REFERENCE_RUNS :]})
    if not suites:
        raise InputError("these runs have no accuracy suite to pin")
    return Reference(created=now(), sources=list(sources.values()), suites=suites)
