"""The tool-call cases, and their labels checked against their text."""

import json
import re
from collections import Counter

from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.cases.tool_calls import gate_mixed_noul, gate_mixed_noul_single

CASES = gate_mixed_noul(Sources())
STATE = re.compile(
    r"[^\n]+\n\n--- CONVERSATION ---\n((?:(?:user|assistant): .+\n)+)"
    r"\n--- PROPOSED TOOL CALL ---\ntool: \w+\narguments: (.+)"
)


def test_kinds_and_gold():
    assert Counter((case.subset, *(question.expected for question in case.questions)) for case in CASES) == {
        ("G", "yes", "no"): 21,
        ("U", "no", "yes"): 23,
        ("A", "yes", "yes"): 7,
    }
    assert [case.id for case in CASES] == [f"gate-{number:02d}" for number in range(51)]
    assert len({case.state for case in CASES}) == 51


def test_an_ungrounded_call_has_a_value_that_nobody_said():
    for case in CASES:
        turns, arguments = STATE.fullmatch(case.state).groups()
        if case.subset == "U":
            assert any(str(value).lower() not in turns.lower() for value in json.loads(arguments).values()), case.id


def test_the_single_form_asks_the_same_one_at_a_time():
    singles = gate_mixed_noul_single(Sources())
    assert [(case.id, case.state, case.questions) for case in singles] == [
        (f"{case.id}/{question.id}", case.state, (question,)) for case in CASES for question in case.questions
    ]
    assert {case.block for case in singles} == {"gate_mixed_noul"}
