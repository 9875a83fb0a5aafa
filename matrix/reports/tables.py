"""A run's figures as tables, which report.md and report.html both show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from itertools import compress
from operator import attrgetter
from statistics import median

from dgem_matrix.findings import NULL, Judgement, Strong, Table, number
from dgem_matrix.gates.ranges import NO_SUBSET
from dgem_matrix.gates.wording import Change, change_text, points
from dgem_matrix.scoring.competitors import head_to_head
from dgem_matrix.scoring.metrics import Subset, SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.speed import MEASURES, milliseconds
from dgem_matrix.scoring.statistics import BINS, mean_of_known
from dgem_matrix.scoring.tally import Misses

Rows = list[Sequence[object]]


def _scored(scores: RunScores) -> Iterator[tuple[str, str, SuiteScores]]:
    for name in scores.matrix.suites:
        for target, suite in scores.of_suite(name).items():
            yield name, target, suite


def _changes(judgement: Judgement) -> Table:
    rows: Rows = []
    for gate in judgement.gates:
        if isinstance(change := gate.finding.figures, Change):
            loss, drop = change.assessment.loss, change.assessment.detectable
            name, accuracies = gate.name if change.accuracy else Strong("whole tier"), change.accuracy or (None, None)
            rows.append(
                (
                    name,
                    gate.target,
                    loss.cases,
                    *map(number, accuracies),
                    change_text(loss),
                    f"{loss.p:.2g}",
                    drop and f"{points(drop)} points",
                )
            )
    note = "A narrow win or loss counts as about a half, so the change is steadier than the difference in accuracy."
    return Table(
        "Changes", ("Suite", "Target", "Cases", "Accuracy", "Before", "Change", "p", "Would catch"), rows, note
    )


def _suites(scores: RunScores) -> Table:
    header = (
        "Suite",
        "Target",
        "Runs",
        "Accuracy",
        "Range",
        "Coverage",
        "Macro-F1",
        "Case exact",
        "p50 ms",
        "Unanswered",
    )
    rows: Rows = [
        (
            *(name, target, len(suite.runs), number(suite.metrics.accuracy)),
            "–".join(map(number, suite.accuracy_range)) or None,
            *map(number, (suite.metrics.coverage, suite.metrics.macro_f1, suite.metrics.case_exact)),
            number(suite.metrics.wall_p50, 0),
            str(Misses(suite.refusals)) or None,
        )
        for name, target, suite in _scored(scores)
    ]
    note = "Means over runs. Accuracy is over answered questions; unanswered ones are summed over runs, by cause."
    return Table("Suites", header, rows, note)


def _competitors(scores: RunScores) -> Iterator[Table]:
    header = (
        "Competitor",
        "Suite",
        "Accuracy",
        "Against",
        "Its accuracy",
        "Only competitor right",
        "Only target right",
    )
    rows: Rows = [
        (
            *(one.competitor, one.suite, number(one.accuracy), one.ref, number(one.ref_accuracy)),
            *(one.paired.only_candidate, one.paired.only_baseline, f"{one.paired.p:.2g}"),
            *(number(one.sure_share), number(one.sure_accuracy)),
        )
        for one in head_to_head(scores)
    ]
    note = "No verdicts. The paired test is on each side's first run. Sure is a confidence of 0.9 or more."
    yield Table("Competitors", (*header, "McNemar p", "Sure", "Right when sure"), rows, note)
    failures = (one for one in scores.manifest.failures if scores.header.target(one.config).role == "competitor")
    causes = {(one.config, one.suite): one.error for one in failures}
    yield Table(
        "Competitors' failures",
        ("Competitor", "Unfinished suite", "Cause"),
        [(*key, cause) for key, cause in causes.items()],
    )


def _noise(scores: RunScores) -> Table:
    floors = scores.noise_floor
    rows: Rows = [
        (name, *(number(suites[target].noise_within) if target in suites else None for target in floors))
        for name in scores.matrix.suites
        if (suites := scores.of_suite(name)) and any(suite.noise_within is not None for suite in suites.values())
    ]
    rows += [(Strong("mean"), *map(number, floors.values()))] if rows else []
    return Table("Noise floor", ("Suite", *floors), rows, "The share of answers on which two runs of one target agree.")


def _held_out(suite: SuiteScores) -> tuple[str, ...]:
    if (fit := suite.heldout) is None:
        return NULL, NULL, NULL
    return (
        f"{number(fit.ece_raw)} → {number(fit.ece_heldout)}",
        f"{number(fit.nll_raw)} → {number(fit.nll_heldout)}",
        f"{min(fit.temperatures):.2f}–{max(fit.temperatures):.2f}",
    )


def _calibration(scores: RunScores) -> Iterator[Table]:
    sure = [(name, target, suite) for name, target, suite in _scored(scores) if suite.metrics.mean_conf is not None]
    header = ("Suite", "Target", "Confidence", "ECE", "Brier", "NLL", "AUROC", "Held-out ECE", "Held-out NLL", "T")
    figures = attrgetter("mean_conf", "ece10", "brier", "nll", "auroc")
    rows: Rows = [
        (name, target, *map(number, figures(suite.metrics)), *_held_out(suite)) for name, target, suite in sure
    ]
    note = "Held-out columns show the first run before and after a temperature T, fitted in 5 folds."
    yield Table("Calibration", header, rows, note)
    rows = [
        (name, target, *(f"{one.acc:.2f} ({one.count})" if one.count else None for one in suite.reliability))
        for name, target, suite in sure
    ]
    bands = (f"{n / BINS:.1f}–{(n + 1) / BINS:.1f}" for n in range(BINS))
    note = "Accuracy, and the number of answers, in each band of confidence, over all runs."
    yield Table("Reliability", ("Suite", "Target", *bands), rows, note)


def _subset_cell(subset: Subset) -> str:
    lost = subset.attempted - subset.answered
    return f"{number(subset.accuracy)} / {number(subset.mean_conf)}" + (f" ({lost} unanswered)" if lost else "")


def _subsets(scores: RunScores, name: str, noun: str) -> Table:
    targets = {target: suite.subsets for target, suite in scores.of_suite(name).items()}
    rows: Rows = [
        (subset or NO_SUBSET, *(_subset_cell(subsets.get(subset, Subset())) for subsets in targets.values()))
        for subset in sorted({subset for subsets in targets.values() for subset in subsets})
    ]
    means = (number(mean_of_known(one.accuracy for one in subsets.values())) for subsets in targets.values())
    rows += [(Strong("macro mean"), *means)] if rows else []
    return Table(f"{name} by {noun}", (noun.capitalize(), *targets), rows, "First run: accuracy / mean confidence.")


def _soft_metrics(scores: RunScores) -> Table:
    figures = attrgetter("soft_acc", "soft_brier", "abs_err_ev")
    rows: Rows = [
        (name, target, *map(number, figures(suite.metrics)))
        for name, target, suite in _scored(scores)
        if figures(suite.metrics) != (None, None, None)
    ]
    return Table("Soft metrics", ("Suite", "Target", "Soft accuracy", "Soft Brier", "Score MAE"), rows)


def _option_order(scores: RunScores) -> Table:
    flips = ("Identical repeat", "Shuffled", "Reversed", "Net shuffled", "Net reversed")
    rows: Rows = [
        (prefix + block, target, effect.n, *map(number, astuple(effect)[1:]))
        for _, target, prefix, effects in scores.set_apart(scores.order)
        for block, effect in effects.items()
    ]
    note = "The share of answers that change. Net is less the change in an identical repeat."
    return Table("Option order", ("Set", "Target", "n", *flips, "First picked", "First right"), rows, note)


def _speed(scores: RunScores) -> Table:
    rows: Rows = []
    for target in scores.header.targets:
        replies = [
            row
            for (_, side), runs in scores.replies.items()
            if side == target.name
            for run in runs.values()
            for row in run
        ]
        times = ([ms for row in replies if (ms := milliseconds(row, measure))] for measure in MEASURES)
        first, further, whole = (median(found) if found else None for found in times)
        used = [f"{count:,}" for count in scores.tokens.get(target.name, {}).values()]
        if used or first or whole:
            rows.append(
                (
                    target.name,
                    *(used or (None, None)),
                    number(first, 0),
                    number(further and 1000 / further, 1),
                    number(whole, 0),
                )
            )
    header = (
        "Target",
        "Prompt tokens",
        "Completion tokens",
        "First token ms",
        "Tokens a second",
        "Unstreamed reply ms",
    )
    filled = [any(cell not in (None, NULL) for cell in column) for column in zip(*rows, strict=True)]
    note = "Tokens as the server counted them. Times are medians over the chat cases, under the run's own load."
    return Table("Speed and tokens", [*compress(header, filled)], [[*compress(row, filled)] for row in rows], note)


def of_suite_kinds(scores: RunScores) -> Iterable[Table]:
    """Rows of one name, such as a latency mode, stand together."""
    tables: dict[str, Table] = {}
    for name, target, prefix, result in scores.set_apart(scores.results):
        if own := scores.matrix.suites[name].table(result, target, prefix):
            tables.setdefault(own.title, replace(own, rows=[])).rows.extend(own.rows)
    for table in tables.values():
        firsts = [row[0] for row in table.rows]
        table.rows.sort(key=lambda row: firsts.index(row[0]))
    return tables.values()


def tables_of(scores: RunScores, judgement: Judgement) -> dict[str, Table]:
    """By title, without the empty ones."""
    tables = (
        *(_changes(judgement), _suites(scores), *_competitors(scores), _noise(scores), *_calibration(scores)),
        *(_subsets(scores, name, suite.subsets) for name, suite in scores.matrix.with_answers.items() if suite.subsets),
        *(_soft_metrics(scores), _option_order(scores), *of_suite_kinds(scores), _speed(scores)),
    )
    return {table.title: table for table in tables if table.rows}
