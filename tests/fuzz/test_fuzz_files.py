import csv
import io
import json
import re
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix import jsonio
from dgem_matrix.cases.files import read_cases
from dgem_matrix.cases.golden.entry import golden_record
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.checks.registry import grader_fingerprint
from dgem_matrix.engine.loader import load_matrix
from dgem_matrix.errors import GraderError, InputError
from tests.fuzz.strategies import damaged, mistyped
from tests.support.grading import grade

QUESTIONS = {
    "a": {"type": "noul", "criteria": {"true": "so"}},
    "b": {"type": "choice", "criteria": {"x": "one", "y": None}},
    "c": {"type": "score", "instructions": "How much?", "criteria": ["low", "high"]},
}
DECISION = [
    {"id": "1", "subset": "en", "state": {"n": 1}, "questions": QUESTIONS, "expected": {"a": 1, "b": "x", "c": 0}}
]
LABELLED = [{"text": "a", "label": "x"}, {"text": "b", "label": 2, "id": 7, "subset": "en"}]
SCHEMA = {"$ref": "#/$defs/a", "$defs": {"a": {"required": ["a"], "properties": {"a": {"pattern": "b"}}}}}
CHECKS = {"must_include": [["a", "b"]], "equals": 1, "regex": "a+", "json_fields": ["a"], "json_schema": SCHEMA}
GOLDEN = [{"case_id": "1", "input": [{"role": "user", "content": "Hi"}]} | CHECKS]
REQUEST = {"messages": [{"role": "user", "content": "Hi"}], "tools": [{"function": {"name": "f", "parameters": {}}}]}
REQUESTS = [{"body": REQUEST, "tool_calls": [{"name": "f"}], "number": 1, "json_equals": {"a": 1}, "label": "a"}]
ASSERTIONS = [{"type": "contains-any", "value": "a,{{q}}"}, {"type": "is-json", "value": {"required": ["a"]}}]
PROMPTFOO = {"prompts": ["Say {{q}}"], "tests": [{"vars": {"q": "a"}, "assert": ASSERTIONS}]}
CHOICES = [{"question": "q", "choices": ["x", "y"], "answer": 0}]
SUITE = {"kind": "systemone", "file": "a.csv", "runs": {"T1": 3}, "accuracy": True, "permutes": ["none"]}
MATRIX = {"version": "a", "tiers": {"T1": ["s"]}, "suites": {"s": SUITE}, "thresholds": {"mcnemar_p": 0.1}}


def decision(path):
    for case in read_cases(path):
        jsonio.encode([case.id, case.state, *(question.criteria for question in case.questions)])
        assert all(question.expected in (None, *question.labels) for question in case.questions)


def golden(path):
    for case in read_golden(path):
        jsonio.encode([case.id, case.state, grader_fingerprint(case)])
        with suppress(GraderError):
            assert bool(grade(case, '{"a": "b"}')) == bool(case.checks)


def matrix(path):
    loaded = load_matrix(str(path))
    assert all(name in loaded.suites for names in loaded.tiers.values() for name in names)


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def attempt(read, suffix, text):
        """Whether it was read."""
        path = folder / f"f.{suffix}"
        path.write_bytes(text.encode(errors="surrogatepass"))
        try:
            read(path)
        except InputError as error:
            assert re.match(rf"{re.escape(str(path))}(:[1-9]\d*: \S|: holds no cases)", str(error))
            return False
        return True

    return attempt


@pytest.mark.parametrize(("suffix", "write"), [("json", json.dumps), ("yaml", yaml.safe_dump)])
@pytest.mark.parametrize(
    ("read", "sample"),
    [(decision, DECISION), (decision, LABELLED), (decision, CHOICES), (matrix, MATRIX)]
    + [(golden, sample) for sample in (GOLDEN, REQUESTS, PROMPTFOO, CHOICES)],
)
@given(data=st.data())
def test_a_document_is_read_or_refused_with_its_line(attempt, read, sample, suffix, write, data):
    assert attempt(read, suffix, write(sample))
    attempt(read, suffix, data.draw(damaged(sample).map(write) | mistyped(write(sample))))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (decision, 'id,text,label\n1,"a, b",x\n2,c,y\n'),
        (golden, 'input\tmust_include\tregex\tjson_schema\na\t["b", 1]\tc{2}\t{"type": "object"}\n'),
        (golden, "q,__expected1,__expected2\na,contains-any: b,is-json: {}\nc,regex: (d),e\n"),
    ],
)
@given(data=st.data())
def test_a_table_is_read_or_refused_with_its_line(attempt, read, text, data):
    assert attempt(read, "csv", text)
    attempt(read, "csv", data.draw(mistyped(text)))


WORDS = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1).map(str.strip).filter(str.strip)


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["input", "equals"])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("jsonl", lambda records: "\n".join(map(json.dumps, records))), ("yaml", yaml.safe_dump), ("csv", as_csv)],
)
@given(pairs=st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_well_formed_cases_are_read_as_written(attempt, suffix, write, pairs):
    records = [{"input": f"say {text}", "equals": f"so {answer}"} for text, answer in pairs]

    def read(path):
        assert [golden_record(case) | {"case_id": ""} for case in read_golden(path)] == [
            {"case_id": ""} | one for one in records
        ]

    assert attempt(read, suffix, write(records))
