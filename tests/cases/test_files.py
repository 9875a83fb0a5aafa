import json

import pytest

from dgem_matrix.cases.files import read_cases
from dgem_matrix.errors import InputError

NOUL = {"type": "noul"}
CHOICE = {"type": "choice", "criteria": ["Billing", "Support"]}
STARS = {"type": "score", "criteria": ["1", "2", "3"]}
LEVELS = {"type": "score", "criteria": ["low", "high"]}


def line(question=NOUL, expected="yes", **more):
    return json.dumps({"id": "a", "state": "x", "questions": {"q": question}, "expected": {"q": expected}} | more)


def read(tmp_path, *lines):
    (tmp_path / "c.jsonl").write_text("\n".join(lines))
    return read_cases(tmp_path / "c.jsonl")


@pytest.mark.parametrize(
    ("question", "expected", "label"),
    [
        (NOUL, True, "yes"),
        (NOUL, " No", "no"),
        (CHOICE, "billing", "Billing"),
        (LEVELS, 1, "1"),
        (LEVELS, 1.0, "1"),
        (NOUL, 0.0, "no"),
        (LEVELS, "High", "1"),
        (STARS, "2", "1"),
        (STARS, 3, "2"),
    ],
)
def test_right_answers_as_people_write_them(tmp_path, question, expected, label):
    assert read(tmp_path, line(question, expected))[0].questions[0].expected == label


def test_a_byte_order_mark_and_empty_lines(tmp_path):
    cases = read(tmp_path, "\ufeff" + line(id=7) + "\r", "", line(state="a\u2028b").replace("\\u2028", "\u2028"))
    assert [(case.id, case.state) for case in cases] == [("7", "x"), ("a", "a\u2028b")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line(id="first"), "already used on line 1"),
        (line(expected="maybe"), "neither yes nor no"),
        (line(CHOICE, "biling"), "did you mean 'Billing'"),
        (line(STARS, 2), "both a level and the index"),
        (line({"type": "choice", "criteria": ["a"]}), "two or more"),
        (line(expectd=1), "did you mean 'expected'"),
        (line(state=None), "cannot be null"),
        (line(state="\ud800"), "surrogates"),
        (line(state=float("nan")), "NaN"),
        (line(state=1.5).replace("1.5", "1e999"), "too large"),
        ("```", "remove the lines"),
        (line()[:-1], "not valid JSON"),
        ("[" * 100_000, "nested deeper"),
        ("3", "should be an object"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"c.jsonl:3: .*{cause}"):
        read(tmp_path, line(id="first"), "", text)


def test_a_json_array_and_yaml_give_the_cases_of_jsonl(tmp_path):
    expected = read(tmp_path, line(STARS, "2", id="007", state={"total": 9.5, "paid": True, "zip": "01234"}))
    (tmp_path / "c.json").write_text(json.dumps([json.loads((tmp_path / "c.jsonl").read_text())], indent=2))
    (tmp_path / "c.yaml").write_text(
        "- id: 007\n  state: {total: 9.5, paid: true, zip: 01234}\n"
        "  questions: {q: {type: score, criteria: [1, 2, 3]}}\n  expected: {q: '2'}\n"
    )
    assert read_cases(tmp_path / "c.json") == read_cases(tmp_path / "c.yaml") == expected


def test_a_question_for_cases_that_have_their_own_is_refused(tmp_path):
    read(tmp_path, line())
    with pytest.raises(InputError, match=r"c\.jsonl:1: .*their own questions"):
        read_cases(tmp_path / "c.jsonl", "Which team?")
