"""report.html of a run. Its tables are those of report.md, so the two cannot disagree."""

from html import unescape

from markdown_it import MarkdownIt
from markupsafe import Markup

from dgem_matrix.gates.model import Change, Judgement, SubsetFloor
from dgem_matrix.reports.changes import misses_text
from dgem_matrix.reports.details import detail
from dgem_matrix.reports.html import plots
from dgem_matrix.reports.html.cases import case_listing
from dgem_matrix.reports.html.page import render
from dgem_matrix.reports.html.reliability import diagrams
from dgem_matrix.reports.html.verdicts import WORST_FIRST, cards
from dgem_matrix.reports.markdown import escape
from dgem_matrix.reports.summary import unpinned_files
from dgem_matrix.scoring.changed import KINDS, MEANINGS, changed_cases
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.directory import RunDirectory

_MARKDOWN = MarkdownIt("zero").enable(
    ["table", "emphasis", "escape", "list", "blockquote", "heading"]
)  # no tag, no link


def _sections(markdown: str) -> tuple[Markup, dict[str, Markup]]:
    """What follows the title, and each section by its heading."""
    opening, *sections = _MARKDOWN.render(markdown).split("<h2>")
    parts = (section.split("</h2>") for section in sections)
    return Markup(opening.partition("</h1>")[2]), {unescape(title): Markup(body) for title, body in parts}


def _heading(title: str) -> str:
    """As report.md spells it."""
    return unescape(_MARKDOWN.renderInline(escape(title)))


def _with_weak_subsets(judgement: Judgement) -> set[str]:
    return {
        gate.gate
        for gate in judgement.gates
        if (isinstance(gate.finding, Change) and (gate.finding.assessment.subsets or gate.finding.collapsed))
        or (isinstance(gate.finding, SubsetFloor) and gate.finding.below)
    }


def render_html(directory: RunDirectory, scores: RunScores, judgement: Judgement, markdown: str) -> str:
    cases = changed_cases(scores)
    verdicts = cards(judgement, cases)
    ranks = {card.target: rank for rank, card in enumerate(verdicts)}
    suites = scores.matrix.suites  # within a kind: the worst candidate first, and cases that can be read before ids
    cases.sort(key=lambda one: (KINDS.index(one.kind), ranks.get(one.target, 0), suites[one.suite].frozen))
    facts, tables = _sections(markdown)
    gates = sorted(judgement.gates, key=lambda gate: WORST_FIRST.index(gate.verdict))
    return render(
        "run",
        manifest=scores.manifest,
        header=scores.manifest.matrix,
        partner=scores.partner,
        unpinned=unpinned_files(scores.manifest),
        targets=plots.series(scores),
        cards=verdicts,
        by_rule_v2=judgement.by_rule_v2,
        meanings=MEANINGS,
        forests=plots.forests(scores, judgement, (card.target for card in verdicts)),
        listing=case_listing(directory, scores, cases),
        compared=bool(scores.repeats),
        accuracy=plots.accuracy(scores, judgement),
        diagrams=diagrams(scores),
        subsets={
            _heading(f"{name} by {suite.subsets}"): (name, plots.subsets(scores, name))
            for name, suite in scores.matrix.suites.items()
            if suite.subsets
        },
        weak_subsets=_with_weak_subsets(judgement),
        order=plots.option_order(scores),
        latency=plots.latency(scores),
        refusals=[
            (*key, one.coverage, misses_text(one.misses)) for key, one in scores.tallies.items() if one.misses.counts
        ],
        gates=[(gate, detail(gate)) for gate in gates],
        facts=facts,
        tables=tables,
    )
