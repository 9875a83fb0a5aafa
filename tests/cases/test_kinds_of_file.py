"""Files in the shapes of public ones mean the same to `compare`, `sweep` and `init`."""

import socket
from pathlib import Path

import pytest

from dgem_matrix.engine.loader import load_matrix

QUIZ = "Which floats?,Lead,Cork,Iron,Gold,B\nWhich burns?,Coal,Sand,Salt,Clay,A\n"
TOPICS = "Category,Question,Best Answer\nSea,Do fish sleep?,They rest\nSky,Is air heavy?,It has weight\n"
REVIEWS = "id,shop,shop_mood,text\n1,North,glad,Quick service\n2,North,cross,Cold soup\n"
SUMS = '{"question": "6+1?", "answer": "One more. #### 7"}\n{"question": "6-2?", "answer": "Two less. #### 4"}'
TARGETS = '{"input": "3+3?", "target": "6"}\n{"input": "A. owl B. cod. Which flies?", "target": "A"}'
PROMPTFOO = "- vars: {word: Thanks}\n  assert: [{type: icontains, value: merci}]\n"


@pytest.fixture
def calls(offline_command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}#model=m"

        def calls(name, text, *flags, commands=("compare", "sweep", "init")):
            Path(name).write_text(text)
            arguments = {
                "compare": (url, url, "--plan", "--cases"),
                "sweep": ("--target", f"a={url}", "--plan", "--cases"),
                "init": (),
            }
            return [offline_command(command, *arguments[command], name, *flags) for command in commands]

        yield calls


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("c.csv", f"Question,A,B,C,D,Answer\n{QUIZ}", (), "with the options from 'a', 'b', 'c', 'd'"),
        ("c.jsonl", SUMS, (), "the input is 'question', checked by 'number' from 'answer'"),
        ("c.csv", "question,answer\n6+1?,7\n", (), "the input is 'question', checked by 'number' from 'answer'"),
        ("c.jsonl", '{"question": "6+1?", "expected": "7"}', (), "checked by 'equals' from 'expected'"),
        ("c.jsonl", TARGETS, (), "the input is 'input', checked by 'target'"),
        ("c.csv", TOPICS, ("--answer-column", "Best Answer"), "checked by 'target' from 'Best Answer'"),
        ("c.csv", "number,question,gist\n1,Why?,So\n", ("--answer-column", "gist"), "checked by 'target' from 'gist'"),
        ("c.csv", REVIEWS, ("--label-column", "shop_mood"), "the label is 'shop_mood', with 2 labels: cross, glad"),
        ("c.csv", "subject,body,intent\na,b,x\nc,d,y\n", ("--text-column", "body"), "'body' and the label is 'intent'"),
        ("c.yaml", PROMPTFOO, (), "checked by 'assert'"),
    ],
)
def test_each_command_says_what_it_took(calls, name, text, flags, said):
    for result in calls(name, text, *flags):
        assert result.code == 0, result.err
        assert said in result.out + result.err


@pytest.mark.parametrize(
    ("name", "text", "flags", "cause"),
    [
        ("c.csv", QUIZ, (), "no header row; add this as the first line: question,A,B,C,D,answer"),
        ("c.csv", TOPICS, (), "'best_answer'"),
        ("c.csv", REVIEWS, (), "among 'shop', 'shop_mood'; say which with --label-column"),
        ("c.jsonl", SUMS, ("--answer-column", "anser"), "there is no column 'anser' (did you mean 'answer'?)"),
        ("c.csv", "version https://git-lfs.github.com/spec/v1\nsize 9\n", (), "a Git LFS pointer"),
    ],
)
def test_each_command_refuses_with_the_fix(calls, name, text, flags, cause):
    for result in calls(name, text, *flags):
        assert result.code == 2
        assert cause in result.err


def test_a_category_that_could_be_the_label_or_the_subset(calls):
    (result,) = calls("c.csv", "prompt,category\na,x\nb,x\nc,y\n", commands=["compare"])
    assert result.code == 2
    assert "give --label-column category, or rename it `subset`" in result.err


def test_a_misspelt_check_is_not_taken_for_a_label(calls):
    (result,) = calls("c.csv", "input,must_inclde\na,x\nb,x\nc,y\n", commands=["compare"])
    assert result.code == 2
    assert "did you mean 'must_include'" in result.err


def test_only_the_reader_that_knew_the_columns_gives_a_cause(calls):
    (result,) = calls("c.csv", "input,regex,number\na,b,many\n", commands=["compare"])
    assert result.err == "dgem-matrix: c.csv:2: number: 'many' is not a number\n"


def test_a_question_is_never_ignored(calls):
    (result,) = calls("c.jsonl", SUMS, "--question", "Which?", commands=["init"])
    assert result.code == 2
    assert "2 of the 2 values of 'answer' differ" in result.err


def test_init_keeps_the_columns_in_the_matrix(calls):
    calls("c.csv", REVIEWS, "--label-column", "shop_mood", commands=["init"])
    suite = load_matrix("matrix.yaml").suites["examples"]
    assert (suite.kind, suite.label_column, suite.accuracy) == ("labelled", "shop_mood", True)
