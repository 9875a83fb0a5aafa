"""From verdicts to summary.json and report.md."""
