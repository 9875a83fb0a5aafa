import csv
import io

import pytest

from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.errors import InputError
from tests.support.grading import grade

CONFIG = """\
prompts: ["Name a {{colour}} {{ thing }}."]
providers: [echo]
defaultTest:
  vars: {thing: fruit}
  assert: [{type: not-icontains, value: sorry}]
tests:
  - vars: {colour: red}
    assert: [{type: contains-any, value: [cherry, 007]}]
  - vars: {colour: green, thing: gem}
"""


@pytest.fixture
def read(tmp_path):
    def read(suffix, text):
        (tmp_path / f"p.{suffix}").write_text(text)
        return read_golden(tmp_path / f"p.{suffix}")

    return read


def table(assertion):
    text = io.StringIO()
    csv.writer(text).writerows([("town", "__expected"), ("Bergen", assertion)])
    return text.getvalue()


def passes(case, *replies):
    return [all(result.passed for result in grade(case, reply)) for reply in replies]


@pytest.mark.parametrize(
    ("assertion", "right", "wrong"),
    [
        ("007", "007", "7"),
        ("note: call back", "note: call back", "call back"),
        ("equals: Yes", "Yes", "yes"),
        ("not-equals: no", "No", "no"),
        ("contains:GO", "GO on", "go on"),
        ("icontains: 2,500", "2,500 KR", "2 and 500"),
        ("not-contains:IT", "it is", "IT is"),
        ("contains-any: a, b", "b", "A"),
        ('contains-all:"2,500",sold out', "2,500, sold out", "2 and 500, sold out"),
        ('not-contains-any:"2,500",gratis', "500", "2,500"),
        (r'contains-all:C:\temp,"a \"b\", c"', r'C:\temp a "b", c', 'C:temp a "b", c'),
        ("not-contains-all: a, b", "a", "a b"),
        ("contains:{{town}}", "In Bergen", "In {{town}}"),
        ("not-contains:{{ town }}", "In Oslo", "In Bergen"),
        ("starts-with: Dear", "Dear Sir", "dear Sir"),
        ("regex: ^A", "Ab", "ab"),
        ("is-json", "[]", "```\n[]\n```"),
        ('contains-json:{"required": ["a"]}', 'Here: {"a": 1}.', 'Here: {"b": 1}.'),
    ],
)
def test_an_assertion_means_what_it_does_to_promptfoo(read, assertion, right, wrong):
    (case,) = read("csv", table(assertion))
    assert passes(case, right, wrong) == [True, False]


@pytest.mark.parametrize(
    ("assertion", "cause"),
    [
        ("llm-rubric: is kind", "cannot run promptfoo's `llm-rubric`"),
        ("similar(0.8): b", "cannot run promptfoo's `similar`"),
        ("javascript: true", "cannot run promptfoo's `javascript`"),
        ("file://check.py", "cannot run promptfoo's `file`"),
        ("contains-any:file://words.txt", "a value from a file"),
        ("contains:", "cannot be empty"),
        ("contians: b", "did you mean 'contains'"),
        ("contains:{{city}}", "{{city}} is not among"),
        ("contains:{{town | upper}}", "cannot run Nunjucks"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(read, assertion, cause):
    with pytest.raises(InputError, match=rf"p\.csv:2: .*{cause}"):
        read("csv", table(assertion))


def test_several_variables_and_assertions(read):
    (case,) = read("csv", "language,text,__expected1,__expected2,__description\nFrench,Hi,contains: a,contains: b,x\n")
    assert case.state == [{"role": "user", "content": "language: French\ntext: Hi"}]
    assert passes(case, "a b", "a", "b") == [True, False, False]


def test_a_config_with_its_prompt_and_defaults(read):
    red, green = read("yaml", CONFIG)
    assert [case.state[0]["content"] for case in (red, green)] == ["Name a red fruit.", "Name a green gem."]
    assert passes(red, "cherry", "007", "7", "Sorry, cherry") == [True, True, False, False]
    assert passes(green, "jade", "Sorry") == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('."]', '.", "Other"]', "1: 2 prompts"),
        ('"Name a {{colour}} {{ thing }}."', "file://p.txt", "1: a prompt in another file"),
        ("colour: green", "colour: [green, blue]", "9: cannot run a list in the variable 'colour'"),
        ("colour: green", "colour: file://c.txt", "9: a variable that names a file"),
        ("gem}", "gem}\n    threshold: 0.5", "9: cannot run promptfoo's `threshold`"),
        ("gem}", "gem}\n    assert: {type: is-json}", "9: `assert` should be a list"),
    ],
)
def test_a_fault_in_a_config(read, old, new, fault):
    with pytest.raises(InputError, match=rf"p\.yaml:{fault}"):
        read("yaml", CONFIG.replace(old, new))
