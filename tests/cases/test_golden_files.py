import json
import re
from pathlib import Path

import pytest

from dgem_matrix.cases.digest import case_digest
from dgem_matrix.cases.golden.entry import golden_record
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.checks.registry import check_keys
from dgem_matrix.errors import InputError
from dgem_matrix.response import Response, ToolCall
from tests.support.grading import grade

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


@pytest.fixture
def read(tmp_path):
    def read(suffix, text):
        path = tmp_path / f"g.{suffix}"
        path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        return read_golden(path)

    return read


def seen(cases):
    return [(case.id, case.state[-1]["content"], check_keys(case.checks)) for case in cases]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("jsonl", '{"case_id": "007", "input": "1.10", "must_include": ["1,000", "007"]}\n'),
        ("jsonl", '\ufeff{"id": "007", "input": 1.10, "must_include": ["1,000", "007"], "notes": "x"}\r\n\r\n'),
        ("json", '[\n {"case_id": "007",\n  "input": "1.10", "must_include": ["1,000", "007"], "regex": null}\n]'),
        ("json", '{"cases": [{"case_id": "007", "input": "1.10", "must_include": ["1,000", "007"]}]}'),
        ("yaml", "- case_id: 007\n  input: 1.10\n  must_include:\n    - 1,000\n    - 007\n"),
        ("yml", "cases:\n- {case_id: 007, input: 1.10, must_include: ['1,000', 007]}\n"),
        ("csv", 'case_id,input,must_include\n007,1.10,"[""1,000"", ""007""]"\n'),
        ("csv", "\ufeffExport;;\r\n\r\nCase ID;Prompt;Must include\r\n007;1.10;['1,000', '007']\r\n;;\r\n"),
        ("tsv", 'id\tinput\tmust_include\n007\t1.10\t["1,000", "007"]\n'),
    ],
)
def test_values_arrive_as_typed_in_every_format(read, suffix, text):
    assert seen(read(suffix, text)) == [("007", "1.10", {"must_include": ["1,000", "007"]})]


@pytest.mark.parametrize("word", ["no", "1e3", "2024-01-02", "12:30", "0x1F", "True"])
def test_yaml_guesses_no_types(read, word):
    assert seen(read("yaml", f"- input: {word}\n  equals: {word}")) == [("case-1", word, {"equals": word})]


def test_a_number_that_yaml_would_split_is_refused(read):
    with pytest.raises(InputError, match=r"g\.yaml:2: is \$1,000 one text or two"):
        read("yaml", "- input: x\n  must_include: [a, $1,000]")
    assert check_keys(read("yaml", "- {input: x, equals: [1,2, 300]}")[0].checks) == {"equals": ["1", "2", "300"]}


def test_a_schema_in_yaml_has_numbers_and_booleans(read):
    (case,) = read("yaml", "- input: x\n  json_schema: {maxProperties: 1, additionalProperties: false}")
    assert check_keys(case.checks) == {"json_schema": {"maxProperties": 1, "additionalProperties": False}}


def test_brackets_and_commas_in_a_cell_are_text(read):
    cases = read("csv", 'input,must_include,remarks\na,"1,000",x\nb,[1]\nc,[redacted]\n')
    assert [check_keys(case.checks)["must_include"] for case in cases] == [["1,000"], ["[1]"], ["[redacted]"]]


def test_chat_messages(read):
    assert read("jsonl", {"input": CHAT, "equals": "a"})[0].state == CHAT
    assert read("tsv", f"input\tequals\n{json.dumps(CHAT)}\ta\n")[0].state == CHAT


@pytest.mark.parametrize(
    ("record", "right", "wrong"),
    [
        ({"input": CHAT, "ideal": ["Paris", "Lyon"]}, "lyon, I think", "Parisian"),
        ({"input": "x", "ideal": 4}, "4.", "4.5"),
        ({"id": 1, "input": "x", "target": "42", "metadata": {"a": 1}}, "It is 42.", "It is 142."),
    ],
)
def test_files_of_openai_evals_and_inspect(read, record, right, wrong):
    (case,) = read("jsonl", record)
    assert [grade(case, output)[0].passed for output in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"must_inclde": "a"}, "did you mean 'must_include'"),
        ({}, "no checks"),
        ({"must_include": []}, "no checks"),
        ({"must_include": ["a", " "]}, "cannot be empty"),
        ({"must_not_include": [["a", ""]]}, "cannot be empty"),
        ({"equals": "a", "must_include": [[]]}, "at least 1"),
        ({"equals": "a", "case_id": "first"}, "already used on line 1"),
        ({"equals": "a", "input": ""}, "cannot be empty"),
        ({"equals": "a", "input": [{"role": "robot", "content": "a"}]}, "role"),
        ({"llm_rubric": "is polite"}, "unknown key 'llm_rubric'"),
        ({"regex": "(a"}, "not a regular expression"),
        ({"json_schema": {"type": "objekt"}}, "not a JSON Schema"),
        ({"json_schema": {"requierd": ["a"]}}, "did you mean 'required'"),
        ({"json_schema": {"$ref": "other.json"}}, "nothing is fetched"),
        ({"json_schema": {"$ref": "#"}}, "could not be applied"),
        ({"json_schema": {"patternProperties": {"a": {}}}}, "time limit"),
    ],
)
@pytest.mark.parametrize(("suffix", "start"), [("jsonl", ""), ("yaml", "- ")])
def test_a_fault_is_refused_with_file_and_line(read, suffix, start, keys, cause):
    first, second = {"case_id": "first", "input": "x", "equals": "a"}, {"input": "x"} | keys
    with pytest.raises(InputError, match=rf"g\.{suffix}:3: .*{cause}"):
        read(suffix, f"{start}{json.dumps(first)}\n\n{start}{json.dumps(second)}\n")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("input,must_inclde\na,b", "1: .*did you mean 'must_include'"),
        ('input,equals\n"a\nb",c\nd,', "4: .*no checks"),
        ("id,input,equals\n1,a,b\n1,c,d", "3: .*already used on line 2"),
        ("input,equals\na,1,000", "2: more cells"),
        ("input,must_include\na,b|c", "2: .*one text or several"),
        ('input,must_not_include\na,"[14, 30]"', "2: .*one text or several"),
        ("number,question,answer\n1,a,5", "2: `answer` and `number` could each be the answer; .*--answer-column"),
        ("prompt,question,equals\na,b,c", "2: .*could each be the input; .*--text-column"),
        ("input,equals,tolerance\na,5,1", "2: `tolerance` goes with `number`"),
        ("input,equals,temperature\na,b,n/a", "2: temperature: 'n/a' is not JSON"),
        ("input,critical\na,true", "2: a `critical` case needs a check"),
    ],
)
def test_a_fault_in_a_table(read, text, fault):
    with pytest.raises(InputError, match=rf"g\.csv:{fault}"):
        read("csv", text)


def test_a_template_and_a_system_message_wrap_the_input(read):
    (plain,), (chat,) = (read("jsonl", {"input": given, "equals": "a"}) for given in ("{input} \\1", CHAT))
    assert wrap(plain.state, 'As {"a": 1}: {{ input }}', "Be kind.") == [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": 'As {"a": 1}: {input} \\1'},
    ]
    assert [one["content"] for one in wrap(chat.state, "Q: {input}", "Be kind.")] == ["Be kind.\n\nBe brief.", "Q: Hi"]
    assert chat.state == CHAT
    with pytest.raises(InputError, match="would ask the same"):
        wrap(plain.state, "Answer {question}", None)


def test_written_cases_read_back_the_same(read, tmp_path):
    checks = {"must_include": [["a", "b"], "c"], "equals": ["d", "e"], "regex": "f", "json_fields": "g"}
    cases = read("json", [{"input": CHAT, "subset": "s"} | checks, {"input": "x", "strict_json": True}])
    (tmp_path / "out.jsonl").write_text("\n".join(json.dumps(golden_record(case)) for case in cases))
    assert read_golden(tmp_path / "out.jsonl") == cases


def test_the_examples_in_the_docs_pass_a_right_answer(read):
    page = (Path(__file__).parents[2] / "docs/cases.md").read_text()
    examples = re.findall(r"```(yaml|jsonl)\n(.*?)```", page, re.DOTALL)
    cases = [case for suffix, text in examples for case in read(suffix, text)]
    right = {
        "refund-window": Response(text="Fourteen days"),
        "order-json": Response(text='{"id": "007", "total": 1000}'),
        "stock": Response(tool_calls=[ToolCall("stock", '{"item": 7}')]),
    }
    assert {case.id for case in cases} == right.keys()
    assert all(one.passed for case in cases for check in case.checks for one in check.grade(case, right[case.id]))


def test_the_order_of_a_plain_messages_keys_is_not_in_its_digest(read):
    turned = [{"name": None, "content": message["content"], "role": message["role"]} for message in CHAT]
    one, other = (case_digest(read("jsonl", {"input": given, "equals": "a"})) for given in (CHAT, turned))
    assert one == other
