"""Writing a run's reports into its directory."""

from typing import NamedTuple

from dgem_matrix.findings import Judgement
from dgem_matrix.reports import ci
from dgem_matrix.reports.case_table import WorstCase
from dgem_matrix.reports.html.run import render_html
from dgem_matrix.reports.report import render_report
from dgem_matrix.reports.summary import build_summary
from dgem_matrix.reports.tables import tables_of
from dgem_matrix.reports.worst import worst_cases
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.summary import SUMMARY, Summary


class Published(NamedTuple):
    summary: Summary
    markdown: str
    worst: list[WorstCase]


def summary_of(scores: RunScores, judgement: Judgement) -> Summary:
    """With how the asking went, if it did not go smoothly."""
    summary, asked = build_summary(scores, judgement), [one for one in scores.header.targets if not one.source]
    if unreachable := {one.name: one.unreachable for one in asked if one.unreachable}:
        summary.unreachable = unreachable
    if retries := {one.name: one.retries for one in asked if one.retries.any}:
        summary.retries = retries
    return summary


def publish(directory: RunDirectory, scores: RunScores, judgement: Judgement) -> Published:
    summary, tables = summary_of(scores, judgement), tables_of(scores, judgement)
    worst = worst_cases(scores, judgement)
    directory.write(SUMMARY, summary.encode())
    markdown = render_report(scores, judgement, tables.values(), worst)
    directory.write("report.md", markdown.encode())
    directory.write(ci.JUNIT, ci.gates_as_junit(summary))
    directory.write(ci.COMMENT, ci.comment(summary, worst).encode())
    directory.write("report.html", render_html(scores, judgement, tables).encode())
    return Published(summary, markdown, worst)
