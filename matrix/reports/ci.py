"""What a CI system reads: junit.xml, and a short summary for a pull request."""

from collections import Counter
from xml.etree import ElementTree

from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.markdown import bold, escape, page, table

JUNIT = "junit.xml"
COMMENT = "comment.md"
_MOST_GATES = 10
_LONGEST_DETAIL = 400
_ELEMENTS = {"FAIL": "failure", "REVIEW": "skipped"}  # JUnit has nothing between, and REVIEW exits 0


def _element(gate: Json) -> str | None:
    return "error" if gate.get("not_compared") else _ELEMENTS.get(gate["verdict"])


def junit(summary: Json) -> bytes:
    """A test suite for each candidate and a test for each of its gates."""
    root = ElementTree.Element("testsuites", name=printable(f"dgem-matrix {summary['run_id']}"))
    for target in summary["overall"]:
        gates = [gate for gate in summary["gates"] if gate["target"] == target]
        counts = Counter(map(_element, gates))
        name = printable(f"{summary['tier']}.{target}")
        failures, errors, skipped = (str(counts[element]) for element in ("failure", "error", "skipped"))
        suite = ElementTree.SubElement(
            root, "testsuite", name=name, tests=str(len(gates)), failures=failures, errors=errors, skipped=skipped
        )
        for gate in gates:
            test = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(gate["gate"]))
            message = printable(f"{gate['verdict']}: {gate['detail']}")
            if element := _element(gate):
                ElementTree.SubElement(test, element, message=message)
            ElementTree.SubElement(test, "system-out").text = message
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def comment(summary: Json) -> str:
    flagged = sorted(
        (gate for gate in summary["gates"] if gate["verdict"] in _ELEMENTS), key=lambda gate: gate["verdict"]
    )
    rows = (
        (bold(one["verdict"]), one["target"], one["gate"], one["detail"][:_LONGEST_DETAIL])
        for one in flagged[:_MOST_GATES]
    )
    verdicts = (
        f"- {bold(f'{target}: {verdict}')}. {escape(summary['reasons'][target][:_LONGEST_DETAIL])}"
        for target, verdict in summary["overall"].items()
    )
    kind = ", partial" * summary["partial"] + ", quick" * summary["quick"]
    more = f"{len(flagged) - _MOST_GATES} more gates are flagged. " * (len(flagged) > _MOST_GATES)
    return page(
        f"### dgem-matrix {summary['tier']} (matrix {escape(summary['matrix_version'])}{kind})",
        "\n".join(verdicts),
        table(("Verdict", "Target", "Gate", "Why"), rows),
        f"{more}The cases are in `report.html` of run {escape(summary['run_id'])}.\n",
    )
