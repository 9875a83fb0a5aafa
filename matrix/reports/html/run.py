"""report.html of a run."""

from collections.abc import Mapping

from dgem_matrix.findings import WORST_FIRST, Judgement, Table
from dgem_matrix.gates.overall import gaps
from dgem_matrix.gates.ranges import BelowFloor
from dgem_matrix.gates.wording import Change
from dgem_matrix.reports.html import plots
from dgem_matrix.reports.html.cases import case_listing
from dgem_matrix.reports.html.listing import LONG_TEXT
from dgem_matrix.reports.html.page import render
from dgem_matrix.reports.html.reliability import diagrams
from dgem_matrix.reports.html.verdicts import cards
from dgem_matrix.reports.pairs import shown_groups
from dgem_matrix.reports.report import by_rule_v2, facts, targets_table
from dgem_matrix.reports.tables import of_suite_kinds
from dgem_matrix.scoring.changed import KINDS, MEANINGS, changed_cases, listed_suites
from dgem_matrix.scoring.run import RunScores

_PAIRS = 8  # of each group of replies


def _with_weak_subsets(judgement: Judgement) -> set[str]:
    def is_weak(figures: object) -> bool:
        return isinstance(figures, BelowFloor) or (
            isinstance(figures, Change) and bool(figures.assessment.subsets or figures.collapsed)
        )

    return {gate.name for gate in judgement.gates if is_weak(gate.finding.figures)}


def render_html(scores: RunScores, judgement: Judgement, tables: Mapping[str, Table]) -> str:
    cases = changed_cases(scores)
    verdicts = cards(scores.header, judgement, cases)
    ranks = {card.target: rank for rank, card in enumerate(verdicts)}
    suites = scores.matrix.suites  # within a kind: the worst candidate first, and cases that can be read before ids
    cases.sort(key=lambda one: (KINDS.index(one.kind), ranks.get(one.target, 0), suites[one.suite].frozen))
    gates = sorted(judgement.gates, key=lambda gate: WORST_FIRST.index(gate.verdict))
    return render(
        "run",
        manifest=scores.manifest,
        header=scores.header,
        partner=scores.header.baseline,
        targets=plots.series(scores),
        cards=verdicts,
        by_rule_v2=by_rule_v2(scores, judgement),
        meanings=MEANINGS,
        forests=plots.forests(scores, judgement, (card.target for card in verdicts)),
        listing=case_listing(scores, cases),
        groups=shown_groups(scores, gates, _PAIRS, LONG_TEXT),
        has_cases=bool(listed_suites(scores)),
        gaps=gaps(judgement.gates),
        thin={name: plots.answered_less(scores, name) for name in scores.matrix.suites},
        accuracy=plots.accuracy(scores, judgement),
        diagrams=diagrams(scores),
        subsets={
            f"{name} by {suite.subsets}": (name, plots.subsets(scores, name))
            for name, suite in scores.matrix.with_answers.items()
            if suite.subsets
        },
        weak_subsets=_with_weak_subsets(judgement),
        order=plots.option_order(scores),
        latency=plots.latency(scores),
        refusals=[(*key, one.coverage, str(one.misses)) for key, one in scores.tallies.items() if one.misses.counts],
        gates=gates,
        facts=facts(scores),
        targets_table=targets_table(scores.header),
        tables=tables,
        of_suite_kinds=[table.title for table in of_suite_kinds(scores)],
    )
