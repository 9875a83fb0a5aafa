"""Reading every receipt of a run directory, once, into scores."""

from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl

from dgem_matrix.definition.model import Matrix, Suite
from dgem_matrix.errors import StoreError
from dgem_matrix.jsonio import Json
from dgem_matrix.scoring.metrics import SuiteScores, score_suite
from dgem_matrix.scoring.order import OrderEffect, net_flips, order_effects
from dgem_matrix.scoring.receipts import Contract, Health, Kit, Latency, Probes, read_headline
from dgem_matrix.scoring.rows import Answers, read_answers
from dgem_matrix.scoring.served import served_in_order
from dgem_matrix.scoring.statistics import mean_of_known
from dgem_matrix.scoring.tally import Tally, tally
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Manifest, Step
from dgem_matrix.store.reference import FILE, PINNED, PinnedSuite, Reference

Key = tuple[str, str]  # suite, target


@dataclass(frozen=True)
class RunScores:
    manifest: Manifest
    matrix: Matrix
    suites: dict[Key, SuiteScores] = field(default_factory=dict)  # accuracy suites only
    repeats: dict[Key, pl.DataFrame] = field(default_factory=dict)  # their rows, with a quick run's repeats
    tallies: dict[Key, Tally] = field(default_factory=dict)  # every suite with answer rows
    health: dict[Key, Health] = field(default_factory=dict)
    contract: dict[Key, Contract] = field(default_factory=dict)
    latency: dict[Key, Latency] = field(default_factory=dict)
    probes: dict[Key, Probes] = field(default_factory=dict)
    kits: dict[Key, Kit] = field(default_factory=dict)
    headlines: dict[Key, dict[str, float | None]] = field(default_factory=dict)
    order: dict[Key, dict[str, OrderEffect]] = field(default_factory=dict)
    net_flips: dict[Key, pl.DataFrame] = field(default_factory=dict)
    served: dict[str, list[str]] = field(default_factory=dict)  # by target: the model that each reply named
    empty: set[Step] = field(default_factory=set)  # steps whose receipt holds no answer

    @property
    def partner(self) -> str | None:
        """What candidates are paired with. A pinned reference has entries in `repeats` and `tallies` only."""
        return PINNED if self.manifest.matrix.reference_sha256 else self.manifest.matrix.baseline

    @property
    def noise_floor(self) -> dict[str, float | None]:
        """For each target, its agreement with itself, averaged over the accuracy suites that it ran more than once."""
        return {
            target.name: mean_of_known(
                suite.noise_within for (_, name), suite in self.suites.items() if name == target.name
            )
            for target in self.manifest.matrix.targets
        }

    def of_suite(self, suite: str) -> dict[str, SuiteScores]:
        """By target, in the order of the manifest."""
        names = (target.name for target in self.manifest.matrix.targets)
        return {name: self.suites[suite, name] for name in names if (suite, name) in self.suites}


def _is_whole(manifest: Manifest, step: Step) -> bool:
    """A quick run's repeats are a biased sample, and may be empty, so no metric reads them."""
    return step.run == 1 or not manifest.matrix.quick


def _pinned_answers(suite: PinnedSuite) -> list[Answers]:
    return [read_answers({"kind": "systemone", "cases": rows}, run) for run, rows in enumerate(suite.runs, 1)]


def pinned_rows(suite: PinnedSuite) -> pl.DataFrame:
    return pl.concat(one.rows for one in _pinned_answers(suite))


def score_run(directory: RunDirectory, matrix: Matrix) -> RunScores:
    scores = RunScores(directory.manifest, matrix)
    answers: dict[Step, Answers] = {}
    for step, entry in {entry.step: entry for entry in directory.manifest.receipts}.items():
        receipt = directory.receipt(entry)
        if (suite := matrix.suites.get(step.suite)) is None:
            continue
        try:
            if not _read(receipt, step, suite, scores, answers) and _is_whole(directory.manifest, step):
                scores.empty.add(step)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise StoreError(f"{entry.path}: not in the shape of a {suite.kind} receipt") from error
        del receipt  # so that two parsed receipts are never in memory at once
    repeats: dict[Key, list[Answers]] = defaultdict(list)
    asked: dict[Key, list[Answers]] = defaultdict(list)
    passes: dict[Key, dict[str, pl.DataFrame]] = defaultdict(dict)
    for step, found in answers.items():
        suite = matrix.suites[step.suite]
        if _is_whole(directory.manifest, step):
            asked[step.suite, step.target].append(found)
        # Other option orders are other questions, not repeats.
        if suite.accuracy and step.perm in (None, *(suite.permutes or ["none"])[:1]):
            repeats[step.suite, step.target].append(found)
        if step.perm and step.run == 1:
            passes[step.suite, step.target][step.perm] = found.rows
    for key, receipts in repeats.items():
        if whole := [one for one in receipts if _is_whole(directory.manifest, Step(*key, one.run))]:
            scores.suites[key] = score_suite(whole)
            scores.repeats[key] = pl.concat(one.rows for one in receipts)
    if digest := directory.manifest.matrix.reference_sha256:
        for name, pinned in Reference.model_validate_json(directory.read(FILE, digest)).suites.items():
            asked[name, PINNED] = _pinned_answers(pinned)
            scores.repeats[name, PINNED] = pl.concat(one.rows for one in asked[name, PINNED])
    frozen = {name for name, suite in matrix.suites.items() if suite.frozen}
    scores.tallies.update({key: tally(receipts, key[0] not in frozen) for key, receipts in asked.items()})
    for target in directory.manifest.matrix.targets:
        rows = [one.rows for step, one in answers.items() if step.target == target.name]
        scores.served[target.name] = served_in_order(rows)
    scores.order.update({key: order_effects(rows) for key, rows in passes.items()})
    scores.net_flips.update({key: net_flips(rows) for key, rows in passes.items() if "none" in rows})
    return scores


def _read(receipt: Json, step: Step, suite: Suite, scores: RunScores, answers: dict[Step, Answers]) -> bool:
    """Files the receipt under its kind, and says whether it holds anything."""
    key = step.suite, step.target
    if suite.kind == "health":
        scores.health[key] = Health.model_validate(receipt)
    elif suite.kind == "contract":
        scores.contract[key] = Contract.model_validate(receipt)
        return bool(scores.contract[key].cases)
    elif suite.kind == "latency":
        scores.latency[key] = latency = Latency.model_validate(receipt)
        return bool(latency.cells) and all(cell.wall_p50 is not None or cell.errors for cell in latency.cells.values())
    elif suite.kind == "adapter_probes":
        scores.probes[key] = Probes.model_validate(receipt)
        return bool(scores.probes[key].gated)
    elif suite.kind == "kit_compat":
        scores.kits[key] = kit = Kit.model_validate(receipt)
        return kit.skipped or any(kit.counts.values())
    elif suite.accuracy or receipt.get("kind") == "systemone" or receipt.get("cases"):
        answers[step] = read_answers(receipt, step.run)
    if suite.summary:
        scores.headlines[key] = read_headline(receipt, suite.summary)
        if all(value is None for value in scores.headlines[key].values()):
            return False
    return step not in answers or answers[step].answered > 0
