import pytest

from dgem_matrix.cases.golden.entry import golden_case
from dgem_matrix.checks.registry import grader_fingerprint
from tests.support.grading import grade

SCHEMA = {
    "type": "object",
    "required": ["n"],
    "properties": {"n": {"$ref": "#/$defs/n"}},
    "$defs": {"n": {"maximum": 5}},
}


def case(**keys):
    return golden_case({"input": "x"} | keys)


@pytest.mark.parametrize(
    ("keys", "right", "wrong"),
    [
        ({"must_include": ["refund", "14 days"]}, "REFUND in 14\n\u00a0 days", "Refund in 30 days"),
        ({"must_include": [["14 days", "fourteen days"]]}, "Fourteen days.", "fifteen days"),
        ({"must_include": "caf\u00e9"}, "CAFE\u0301", "cafe"),
        ({"must_include": "cafe\u0301"}, "caf\u00e9", "cafe"),
        ({"must_include": "straße"}, "STRASSE", "strase"),
        ({"must_include": "007"}, "agent 007", "agent 7"),
        ({"must_not_include": ["sorry", "as an  AI"]}, "Gladly", "As an\nai, I"),
        ({"equals": "1,000"}, " 1,000\n", "1000"),
        ({"equals": ["yes", True]}, "True", "yes, sure"),
        ({"target": 42}, "It is 42!", "-42"),
        ({"target": 42}, "pages 10-42", "It is −42."),
        ({"target": 5}, "- 5", "1/5"),
        ({"target": 5}, "$5", "-$5"),
        ({"target": 5}, "Done.5 is it", "about .5"),
        ({"target": -42}, "x = -42", "42"),
        ({"must_include": "Paris"}, "<think>Lyon?</think> Paris", "<think>Paris? no</think>Lyon"),
        ({"must_include": "Paris"}, "Lyon?</think>Paris", "<think>Paris, I would say"),
        ({"must_not_include": "secret"}, "<think>the secret</think>No.", "The secret is <think>x</think>"),
        ({"not_equals": "no"}, "not now", "No"),
        ({"starts_with": "dear"}, "\nDear Sir", "Oh dear"),
        ({"regex": r"^order \d+$"}, "Order \n 12\n", "order twelve"),
        ({"regex": "^caf\u00e9$"}, "Cafe\u0301", "cafe"),
        ({"regex": r"a\nb"}, "a\nb", "a b"),
        ({"regex": "(?-i:OK)"}, "OK", "ok"),
        ({"not_regex": r"\d{4}"}, "123", "1234"),
        ({"json_fields": ["a", "b"]}, '{"a": 0, "b": null}', '{"a": 1, "c": {"b": 2}}'),
        ({"json_fields": "a"}, '{"a": false}', '["a"]'),
        ({"json_fields": "a"}, '{"a": ""}', '"a"'),
        ({"json_fields": "a"}, '{"a": "```"}', '{"a": NaN}'),
        ({"json_fields": "a"}, 'Here:\n```JSON\n{"a": 1}\n```\nDone.', 'Here: {"a": 1}'),
        ({"json_fields": "a"}, '```json\n{"a": "run ```ls``` now"}\n```', '```json\n{"a": 1\n```'),
        ({"json_fields": "a"}, '```sh\nls\n```\n```javascript\n{"a": 1}\n```', "```\n```"),
        ({"json_fields": "a"}, '```json{"a": 1}```', "```json"),
        ({"json_fields": "a", "strict_json": True}, ' {"a": 1}\n', '```json\n{"a": 1}\n```'),
        ({"strict_json": True}, "[]", "```\n[]\n```"),
        ({"json_schema": SCHEMA}, '```\n{"n": 0}\n```', '{"n": 6}'),
        ({"json_schema": {"type": "boolean"}}, "```true```", "```1```"),
        ({"json_schema": {"pattern": "^A"}}, '"Ab"', '"ab"'),
    ],
)
def test_a_check_tells_right_from_wrong(keys, right, wrong):
    assert [all(result.passed for result in grade(case(**keys), output)) for output in (right, wrong)] == [True, False]


def test_each_check_says_why_it_failed():
    results = grade(
        case(must_include=[["a", "b"]], must_not_include="n", json_fields="id", json_schema=SCHEMA), '{"n": 6}'
    )
    assert [(result.check, result.detail) for result in results] == [
        ('must_include "a" or "b"', "no match"),
        ('must_not_include "n"', 'found "n"'),
        ("json_fields id", "missing id"),
        ("json_schema", "$.n: 6 is greater than the maximum of 5"),
    ]


def test_the_graders_fingerprint_follows_the_checks_alone():
    fingerprint = grader_fingerprint(case(equals="a"))
    assert grader_fingerprint(case(equals=["a"], input="other")) == fingerprint != grader_fingerprint(case(equals="b"))
