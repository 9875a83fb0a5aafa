"""Reading every recording of a run directory, once, into scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

import polars as pl

from dgem_matrix.cases.model import Case
from dgem_matrix.definition.model import Matrix
from dgem_matrix.definition.suite import AnswerSuite, Result
from dgem_matrix.errors import StoreError
from dgem_matrix.jsonio import Json, finite
from dgem_matrix.scoring.metrics import SuiteScores, score_suite
from dgem_matrix.scoring.order import OrderEffect, net_flips, order_effects
from dgem_matrix.scoring.rows import Answers, framed
from dgem_matrix.scoring.served import served_in_order
from dgem_matrix.scoring.statistics import mean_of_known
from dgem_matrix.scoring.tally import Tally, tally
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Header, Manifest, Step
from dgem_matrix.store.recording import recording_of
from dgem_matrix.store.reference import FILE, PINNED, Reference
from dgem_matrix.store.rows import Row

Key = tuple[str, str]  # suite, target


@dataclass(frozen=True)
class RunScores:
    manifest: Manifest
    header: Header  # the manifest's, with a pinned reference as the baseline
    matrix: Matrix
    cases: Callable[[str], dict[str, Case]]  # the run's copy of a suite
    results: dict[Key, Result] = field(default_factory=dict)  # in the matrix's order
    suites: dict[Key, SuiteScores] = field(default_factory=dict)  # accuracy suites only
    repeats: dict[Key, pl.DataFrame] = field(default_factory=dict)  # their rows, with a quick run's repeats
    tallies: dict[Key, Tally] = field(default_factory=dict)  # every suite with answer rows
    replies: dict[Key, dict[int, list[Row]]] = field(default_factory=dict)  # of chat suites, by run
    tokens: dict[str, Counter[str]] = field(default_factory=dict)  # by target: `prompt` and `completion`
    order: dict[Key, dict[str, OrderEffect]] = field(default_factory=dict)
    net_flips: dict[Key, pl.DataFrame] = field(default_factory=dict)
    served: dict[str, list[str]] = field(default_factory=dict)  # by target: the model that each reply named
    empty: set[Step] = field(default_factory=set)  # steps whose receipt holds no answer

    @property
    def noise_floor(self) -> dict[str, float | None]:
        """For each target, its agreement with itself, averaged over the accuracy suites that it ran more than once."""
        return {
            target.name: mean_of_known(
                one.noise_within for (_, name), one in self.suites.items() if name == target.name
            )
            for target in self.header.targets
        }

    def of_suite(self, suite: str) -> dict[str, SuiteScores]:
        """By target, in the order of the manifest."""
        names = (target.name for target in self.header.targets)
        return {name: self.suites[suite, name] for name in names if (suite, name) in self.suites}

    def set_apart[Value](self, by_key: Mapping[Key, Value]) -> Iterator[tuple[str, str, str, Value]]:
        """Adds to each suite and target the prefix that keeps a kind's second suite from overwriting its first."""
        seen = set()
        for (suite, target), value in by_key.items():
            kind = self.matrix.suites[suite].kind, target
            yield suite, target, f"{suite}: " if kind in seen else "", value
            seen.add(kind)

    def with_baseline(self, suite: str, target: str) -> tuple[pl.DataFrame, pl.DataFrame] | None:
        """The baseline's rows and the target's, without the cases that a recording lacks."""
        sides = self.header.baseline or "", target
        if any((suite, side) not in self.repeats for side in sides):
            return None
        theirs, ours = (self.repeats[suite, side] for side in sides)
        sources = (self.header.target(side).source for side in sides)
        if self.header.stopped_early or any(source and suite in source.unpaired for source in sources):
            return theirs.join(ours, "id", "semi"), ours.join(theirs, "id", "semi")
        return theirs, ours


def _is_whole(header: Header, step: Step) -> bool:
    """A quick run's repeats are a biased sample, and may be empty, so no metric reads them."""
    return step.run == 1 or not header.quick or header.target(step.target).source is not None


def _count_tokens(scores: RunScores, target: str, rows: list[Row]) -> None:
    """The rows of one case repeat its usage."""
    for row in {row.get("case"): row for row in rows if "prompt_tokens" in row}.values():
        used = scores.tokens.setdefault(target, Counter())
        used.update(
            prompt=int(finite(row["prompt_tokens"]) or 0), completion=int(finite(row.get("completion_tokens")) or 0)
        )


def _read(scores: RunScores, step: Step, receipt: Json) -> Answers | None:
    suite = scores.matrix.suites[step.suite]
    try:
        found = suite.answers(receipt) if isinstance(suite, AnswerSuite) else None
        answers, result = found and framed(found, step.run), suite.read(receipt)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise StoreError(f"{step.name}.json: not in the shape of a {suite.kind} receipt") from error
    if found and isinstance(suite, AnswerSuite):
        _count_tokens(scores, step.target, found.rows)
        if suite.is_chat:
            scores.replies.setdefault((step.suite, step.target), {})[step.run] = found.rows
    if result is not None:
        scores.results[step.suite, step.target] = result
    if ((answers and not answers.answered) or (result and result.is_empty)) and _is_whole(scores.header, step):
        scores.empty.add(step)
    return answers


def _score(scores: RunScores, key: Key, answers: dict[Step, Answers]) -> None:
    suite = scores.matrix.with_answers[key[0]]
    whole = {step: one for step, one in answers.items() if _is_whole(scores.header, step)}
    graded = [one.checked() for one in whole.values()]
    if suite.is_chat and not any(one.attempted for one in graded):
        return
    if whole:
        scores.tallies[key] = tally(graded, quote=not suite.frozen)
    plain = (None, *(suite.permutes or ["none"])[:1])  # other option orders are other questions, not repeats
    checked = {step: one.checked() for step, one in answers.items() if step.perm in plain}
    runs = [one for step, one in checked.items() if step in whole]
    if suite.accuracy and runs:
        scores.suites[key] = score_suite(runs, calibrate=key[1] != PINNED)
        scores.repeats[key] = pl.concat(one.rows for one in checked.values())
    if passes := {step.perm: one.rows for step, one in answers.items() if step.perm and step.run == 1}:
        scores.order[key] = order_effects(passes)
        if "none" in passes:
            scores.net_flips[key] = net_flips(passes)


def score_run(directory: RunDirectory, matrix: Matrix) -> RunScores:
    header, receipts = directory.manifest.header, directory.receipts()
    if header.reference_sha256:
        pinned = recording_of(Reference.model_validate_json(directory.read(FILE, header.reference_sha256)))
        header = header.model_copy(update={"targets": [*header.targets, pinned.target], "baseline": PINNED})
        receipts = chain(receipts, pinned.receipts.items())
    scores, answers = (
        RunScores(directory.manifest, header, matrix, cache(directory.cases)),
        defaultdict[Key, dict[Step, Answers]](dict),
    )
    for step, found in receipts:
        if header.stopped_early and found.get("cases") == []:
            continue
        if step.suite in matrix.suites and (read := _read(scores, step, found)):
            answers[step.suite, step.target][step] = read
        del found  # so that two parsed receipts are never in memory at once

    def in_order(key: Key) -> tuple[int, str]:
        return list(matrix.suites).index(key[0]), key[1]

    for key in sorted(answers, key=in_order):
        _score(scores, key, answers[key])
    for target in header.targets:
        rows = [one.rows for steps in answers.values() for step, one in steps.items() if step.target == target.name]
        scores.served[target.name] = served_in_order(rows)
    return replace(scores, results={key: scores.results[key] for key in sorted(scores.results, key=in_order)})
