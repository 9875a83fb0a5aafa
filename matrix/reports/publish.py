"""Writing a run's reports into its directory."""

import json
from dataclasses import dataclass

from dgem_matrix import jsonio
from dgem_matrix.gates.model import Judgement
from dgem_matrix.reports import ci
from dgem_matrix.reports.html.run import render_html
from dgem_matrix.reports.report import render_report
from dgem_matrix.reports.summary import build_summary
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.directory import RunDirectory

SUMMARY = "summary.json"
REPORT = "report.md"
PAGE = "report.html"


@dataclass(frozen=True)
class Published:
    summary: jsonio.Json  # exactly what the file holds
    markdown: str


def publish(directory: RunDirectory, scores: RunScores, judgement: Judgement) -> Published:
    summary = jsonio.encode(build_summary(scores, judgement), indent=2)
    directory.write(SUMMARY, summary + b"\n")
    markdown = render_report(scores, judgement)
    directory.write(REPORT, markdown.encode())
    published = Published(json.loads(summary), markdown)
    directory.write(ci.JUNIT, ci.junit(published.summary))
    directory.write(ci.COMMENT, ci.comment(published.summary).encode())
    directory.write(PAGE, render_html(directory, scores, judgement, markdown).encode())
    return published
