"""Making a pinned reference from recorded runs."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dgem_matrix import limits
from dgem_matrix.definition.model import Matrix
from dgem_matrix.engine.loader import matrix_of
from dgem_matrix.engine.sides import Recorded
from dgem_matrix.errors import InputError
from dgem_matrix.findings import Verdict
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Acceptance, Source, now
from dgem_matrix.store.recording import Recording, recording_in
from dgem_matrix.store.reference import PinnedSuite, Reference

_KEPT = (
    *("id", "case", "qid", "request", "subset", "K", "input_chars", "expected", "status", "refusal", "error"),
    *("actual", "accurate", "confidence", "output", "grader", "failed_checks", "grader_error"),
    *("tool_calls", "reasoning", "reasoning_key", "declined", "finish_reason", "tokens", "unchecked"),
    *("prompt_tokens", "completion_tokens"),
)
_LABELS_KEPT = 4


def unfinished(directory: RunDirectory, target: str) -> str | None:
    """Why a target's recording is not whole."""
    header = directory.manifest.header
    if header.plan is None:
        return "dgem's harness does not record which cases it asked"
    if header.stopped_early:
        return "it stopped early; finish it with --resume"
    if failure := next((one for one in directory.manifest.failures if one.config == target), None):
        return f"{failure.suite} failed: {failure.error}; finish it with --resume"
    return None if header.finished else "it did not finish; finish it with --resume"


def _objections(directory: RunDirectory, target: str, ignore_published: bool) -> Iterator[str]:
    """Those that `--accept` overrules."""
    from dgem_matrix.engine.judge import evaluate, own_faults  # these import polars
    from dgem_matrix.gates.coverage import tolerated_errors
    from dgem_matrix.gates.ranges import BelowFloor, Range

    scores, judgement = evaluate(directory)
    for gate in (*own_faults(scores, target), *judgement.gates):
        published = isinstance(gate.finding.figures, Range | BelowFloor)
        if gate.target == target and gate.verdict == Verdict.FAIL and not (published and ignore_published):
            hint = (
                "; if this model is not meant to reach the published figures, add --ignore-published"
                if published
                else ""
            )
            yield f"{gate.name} failed: {gate.finding.detail}{hint}"
    for (suite, name), tally in scores.tallies.items():
        if name == target and (tally.mostly_unanswered or tally.errors > tolerated_errors(scores, tally)):
            yield f"too much of {suite} went unanswered: {tally.misses}"
    only_compared = any(name == target and (suite, name) not in scores.repeats for suite, name in scores.replies)
    if not only_compared and not any(
        rows["accurate"].any() for (_, name), rows in scores.repeats.items() if name == target
    ):
        yield "it has no right answer that a later run could lose"


def _trimmed(row: Json) -> Json:
    kept = {key: row[key] for key in _KEPT if row.get(key) is not None} | {"status": row.get("status")}
    if shares := row.get("probabilities"):
        likeliest = {*heapq.nlargest(_LABELS_KEPT, shares, key=shares.get), row.get("expected")}
        kept["probabilities"] = {label: share for label, share in shares.items() if label in likeliest}
    return kept


def pinned_suites(recording: Recording, matrix: Matrix) -> dict[str, PinnedSuite]:
    runs: dict[str, list[list[Json]]] = defaultdict(list)
    for step, found in sorted(recording.receipts.items(), key=lambda item: item[0].run):
        suite = matrix.paired.get(step.suite)
        if suite and step.perm in (None, *(suite.permutes or ())[:1]) and (answers := suite.answers(found)):
            runs[step.suite].append([_trimmed(dict(row)) for row in answers.rows])
    return {
        name: PinnedSuite(case_digest=recording.case_digests[name], client=recording.clients.get(name), runs=rows)
        for name, rows in runs.items()
    }


def pin(runs: Sequence[Recorded], ignore_published: bool = False, accept: str | None = None) -> Reference:
    suites: dict[str, PinnedSuite] = {}
    sources: dict[str, Json] = {}
    for run in runs:
        directory, manifest, name = run.directory, run.directory.manifest, run.entry.name
        objection = unfinished(directory, name)
        if manifest.header.left_out:
            objection = f"it is partial, without {', '.join(manifest.header.left_out)}"
        elif manifest.header.quick:
            objection = "it is a --quick run, whose repeats are a biased sample"
        elif not (objection or accept) and (objection := next(_objections(directory, name, ignore_published), None)):
            objection += '. To pin it all the same, use `dgem-matrix reference` with --accept "REASON"'
        if objection:
            raise InputError(f"{directory.location} cannot become a reference: {objection}")
        if manifest.id in sources:
            raise InputError(f"{directory.location} is given twice; copied answers are no repeats")
        sources[manifest.id] = {"run_id": manifest.run_id, "target": name, "health": run.entry.health}
        for suite, pinned in pinned_suites(recording_in(directory, run.entry), matrix_of(directory)).items():
            earlier = suites.get(suite, pinned.model_copy(update={"runs": []}))
            if (earlier.case_digest, earlier.client) != (pinned.case_digest, pinned.client):
                raise InputError(
                    f"{directory.location} asked {suite} with other cases, wording or client than the runs before it"
                )
            suites[suite] = pinned.model_copy(update={"runs": (earlier.runs + pinned.runs)[-limits.REFERENCE_RUNS :]})
    if not suites:
        raise InputError("these runs have no accuracy suite to pin")
    finished = runs[-1].directory.manifest.header.finished
    accepted = Acceptance(reason=accept, date=now()[:10]) if accept else None
    source = Source(run_ids=[one["run_id"] for one in sources.values()], recorded=finished, accepted=accepted)
    return Reference(created=finished or now(), sources=list(sources.values()), source=source, suites=suites)
