from dataclasses import replace

import pytest

from dgem_matrix.cases.golden.entry import golden_case
from dgem_matrix.checks.label import read_label
from dgem_matrix.checks.registry import grader_fingerprint
from dgem_matrix.response import Response, ToolCall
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
        ({"target": 1000}, "1,000", "11,000"),
        ({"target": "A"}, "A. cat", "B, it is a dog"),
        ({"target": "A"}, "The answer is (A)", "A dog, so B"),
        ({"number": 5}, "2 + 3 = 5.", "5, or rather 6"),
        ({"number": 5}, "pages 1-5", "-5"),
        ({"number": 5}, "10/2", "1/5"),
        ({"number": 5}, "**5.0**", "five"),
        ({"number": 5}, "$5", "0.5"),
        ({"number": 5}, "<think>6</think>5", "<think>5</think>I cannot say"),
        ({"number": -5}, "It is −5", "8-5"),
        ({"number": -5}, "It is –5", "5"),
        ({"number": -5}, "-$5", "(8)-5"),
        ({"number": "1,000"}, "1000", "1.000"),
        ({"number": 1000}, r"\boxed{1{,}000}", "1, 000"),
        ({"number": 1000}, "1e3", "1" + ",000" * 2000),
        ({"number": "-1/2"}, r"\frac{-1}{2}", r"\frac{1}{2}"),
        ({"number": 0}, "0/3", "0/0"),
        ({"number": 0.3, "tolerance": 0.1}, "0.4", "0.41"),
        ({"answer": "3 and 4 make 7. #### 1,200"}, "So 1200", "So 7"),
        ({"answer": "007"}, "Agent 007", "Agent 7"),
        ({"json_equals": {"n": 7}}, '{"m": 1, "n": 7.0}', '{"n": "7"}'),
        ({"json_equals": {"n": 1}}, '```json\n{"n": 1}\n```', '{"n": true}'),
        ({"json_equals": {"n": None}}, '{"n": null}', "{}"),
        ({"json_equals": {"a": {"b": "x"}}}, '{"a": {"b": "x", "c": 1}}', '{"a": {"b": "X"}}'),
        ({"json_equals": {"a": [1, 2]}}, '{"a": [1, 2]}', '{"a": [2, 1]}'),
        ({"json_equals": [1]}, "[1]", "[1, 1]"),
        ({"json_equals": {"n": 7}}, '<think>{"n": 6}</think>{"n": 7}', '{"n": 7'),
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


PARAMETERS = {"type": "object", "properties": {"unit": {"enum": ["C", "F"]}}}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("rain", "wind")]
RAIN, WIND = {"name": "rain", "arguments": {"days": 7}}, {"name": "wind"}
WEEK = ("rain", '{"days": 7}')
WRITTEN = '<tool_call>{"name": "rain", "arguments": {"days": 7}}</tool_call>'


@pytest.mark.parametrize(
    ("wanted", "made", "text", "fault"),
    [
        ([RAIN], [("rain", '{"unit": "C", "days": 7}')], None, ""),
        ([RAIN, WIND], [("wind", ""), WEEK], "Let me look.", ""),
        ([{"name": "rain"}, RAIN], [WEEK, ("rain", '{"days": 1}')], None, ""),
        ([], [], "It is dry.", ""),
        ([], [], f"<think>{WRITTEN}</think>It is dry.", ""),
        ([RAIN], [("rain", '{"days": "7"}')], None, 'rain.days is "7", not 7'),
        ([RAIN], [("rain", "{}")], None, "rain.days is missing"),
        ([RAIN], [("rain", '{"days": 7')], None, 'the arguments of rain are no JSON object: {"days": 7'),
        ([RAIN], [("rain", "{}{}")], None, "the arguments of rain are no JSON object: {}{}"),
        (
            [RAIN],
            [("rain", '{"days": 7, "unit": "K"}')],
            None,
            "the arguments of rain break its schema: $.unit: 'K' is not one of ['C', 'F']",
        ),
        ([RAIN], [("snow", "{}")], None, "'snow' is none of the request's tools"),
        ([RAIN], [WEEK, WEEK], None, "called rain, rain"),
        ([RAIN, RAIN], [WEEK, ("rain", "{}")], None, "one call stands for two"),
        ([RAIN], [], "It is dry.", "called no tool"),
        ([RAIN], [], WRITTEN, "a call is written as text"),
        ([], [], WRITTEN, "a call is written as text"),
        ([], [WEEK], None, "called rain"),
    ],
)
def test_tool_calls(wanted, made, text, fault):
    asked = case(tools=TOOLS, tool_calls=wanted)
    (result,) = asked.checks[0].grade(asked, Response(text=text, tool_calls=[ToolCall(*call) for call in made]))
    assert (result.passed, result.detail) == (not fault, fault)


TEAMS = ("billing", "late_parcel", "parcel")


@pytest.mark.parametrize(
    ("reply", "labels", "label"),
    [
        ("**Billing.**", TEAMS, "billing"),
        ("This is about a late parcel.", TEAMS, "late_parcel"),
        ("Not billing, but parcel.", TEAMS, "parcel"),
        ("It mentions billing, but the label is: parcel", TEAMS, "parcel"),
        ("Billing: the parcel was charged twice.", TEAMS, "billing"),
        ("billing or parcel", TEAMS, None),
        ("It is not billing.", TEAMS, None),
        ("Rebilling of parcels", TEAMS, None),
        ('```json\n{"team": "Billing", "why": "no parcel is named"}\n```', TEAMS, "billing"),
        ('{"next_best": "parcel", "label": "billing"}', TEAMS, "billing"),
        ('{"label": "other", "why": "billing is close"}', TEAMS, None),
        ('["billing", "parcel"]', TEAMS, None),
        ('{"spam": false}', ("yes", "no"), "no"),
        ("I do not know.", ("yes", "no"), None),
        ("A cat is a pet, so the answer is B", ("A", "B"), "B"),
        ("Это интернет", ("да", "нет"), None),
        ("这条评论是好的", ("好", "差"), "好"),
    ],
)
def test_a_label_is_read_from_prose_or_json(reply, labels, label):
    assert read_label(reply, labels) == label


def test_a_label_in_the_reasoning_does_not_count():
    asked = replace(case(label="Billing"), labels=("Billing", *TEAMS))
    replies = ("<think>parcel?</think>billing", "<think>billing?</think>parcel", "<think>billing")
    assert [grade(asked, reply)[0].detail for reply in replies] == [
        "",
        "the reply says parcel",
        "the reply names no one label",
    ]
