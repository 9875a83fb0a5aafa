"""What a CI system reads: junit.xml, and a short summary for a pull request."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from dgem_matrix.events import printable
from dgem_matrix.reports.case_table import WorstCase, worst_table
from dgem_matrix.reports.markdown import bold, escape, page, table
from dgem_matrix.store.summary import Summary

JUNIT = "junit.xml"
COMMENT = "comment.md"
_MOST_GATES = 10
_MOST_CASES = 5
_LONGEST_DETAIL = 400
_ELEMENTS = {"FAIL": "failure", "REVIEW": "skipped"}  # JUnit has nothing between, and REVIEW exits 0


class JunitTest(NamedTuple):
    name: str
    outcome: str | None  # failure, error or skipped
    message: str


def junit(name: str, suites: Mapping[str, list[JunitTest]]) -> bytes:
    root = ElementTree.Element("testsuites", name=printable(f"dgem-matrix {name}"))
    for title, tests in suites.items():
        counts = Counter(test.outcome for test in tests)
        failures, errors, skipped = (str(counts[outcome]) for outcome in ("failure", "error", "skipped"))
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=printable(title),
            tests=str(len(tests)),
            failures=failures,
            errors=errors,
            skipped=skipped,
        )
        for test in tests:
            element = ElementTree.SubElement(suite, "testcase", classname=printable(title), name=printable(test.name))
            if test.outcome:
                ElementTree.SubElement(element, test.outcome, message=printable(test.message))
            ElementTree.SubElement(element, "system-out").text = printable(test.message)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def gates_as_junit(summary: Summary) -> bytes:
    """A test suite for each candidate and a test for each of its gates."""
    tests = {
        f"{summary.tier}.{target}": [
            JunitTest(
                gate.gate,
                "error" if gate.not_compared else _ELEMENTS.get(gate.verdict),
                f"{gate.verdict}: {gate.detail}",
            )
            for gate in summary.gates
            if gate.target == target
        ]
        for target in summary.overall
    }
    return junit(summary.run_id, tests)


def comment(summary: Summary, worst: Sequence[WorstCase]) -> str:
    flagged = sorted((gate for gate in summary.gates if gate.verdict in _ELEMENTS), key=lambda gate: gate.verdict)
    rows = ((bold(one.verdict), one.target, one.gate, one.detail[:_LONGEST_DETAIL]) for one in flagged[:_MOST_GATES])
    verdicts = (
        f"- {bold(f'{target}: {verdict}')}. {escape(summary.reasons[target][:_LONGEST_DETAIL])}"
        for target, verdict in summary.overall.items()
    )
    kind = [f"matrix {summary.matrix_version}", *(word for word in ("partial", "quick") if getattr(summary, word))]
    more = f"{len(flagged) - _MOST_GATES} more gates are flagged. " if len(flagged) > _MOST_GATES else ""
    return page(
        f"### dgem-matrix {summary.tier} ({escape(', '.join(kind))})",
        "\n".join(verdicts),
        table(("Verdict", "Target", "Gate", "Why"), rows),
        "The worst cases:" if worst else "",
        worst_table(worst[:_MOST_CASES], summary.baseline),
        f"{more}The cases are in `report.html` of run {escape(summary.run_id)}.\n",
    )
