"""The sections of report.md on competitors, option order and the adapter."""

from dataclasses import astuple

from dgem_matrix.reports.markdown import number, section, table
from dgem_matrix.scoring.competitors import head_to_head
from dgem_matrix.scoring.run import RunScores


def competitors(scores: RunScores) -> str:
    header = ("Competitor", "Suite", "Accuracy", "Against", "Its accuracy", "Only competitor right", "Only dgem right")
    rows = (
        (
            *(one.competitor, one.suite, number(one.accuracy), one.ref, number(one.ref_accuracy)),
            *(one.paired.only_candidate, one.paired.only_baseline, f"{one.paired.p:.2g}"),
            *(number(one.sure_share), number(one.sure_accuracy)),
        )
        for one in head_to_head(scores)
    )
    failures = {
        (failure.config, failure.suite): failure.error
        for failure in scores.manifest.failures
        if any(
            target.name == failure.config and target.role == "competitor" for target in scores.manifest.matrix.targets
        )
    }
    return section(
        "Competitors",
        table((*header, "McNemar p", "Sure", "Right when sure"), rows),
        table(("Competitor", "Unfinished suite", "Cause"), ((*key, error) for key, error in failures.items())),
        note="No verdicts. The paired test is on each side's first run. Sure is a confidence of 0.9 or more.",
    )


def option_order(scores: RunScores) -> str:
    flips = ("Identical repeat", "Shuffled", "Reversed", "Net shuffled", "Net reversed")
    rows = (
        (block, target, effect.n, *map(number, astuple(effect)[1:]))
        for (_, target), effects in sorted(scores.order.items())
        for block, effect in effects.items()
    )
    note = "The share of answers that change. Net is less the change in an identical repeat."
    return section(
        "Option order", table(("Set", "Target", "n", *flips, "First picked", "First right"), rows), note=note
    )


def adapter_probes(scores: RunScores) -> str:
    rows = (
        (probe.name, target, probe.status, "yes" if probe.ok else "no", number(probe.top_p), "; ".join(probe.notes))
        for (_, target), probes in sorted(scores.probes.items())
        for probe in probes.cases
    )
    return section("Adapter probes", table(("Probe", "Target", "Status", "As expected", "Top p", "Notes"), rows))
