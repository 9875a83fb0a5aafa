from pathlib import Path

import pytest

from dgem_matrix.cases.files import read_cases
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.errors import InputError
from dgem_matrix.suites.decisions import Decisions

EXAMPLE = Path(__file__).parents[2] / "examples/tickets"


@pytest.fixture
def read(tmp_path):
    def read(text, suffix="csv", question=None):
        (tmp_path / f"c.{suffix}").write_bytes(text.encode())
        return read_cases(tmp_path / f"c.{suffix}", question)

    return read


def answers(cases):
    return [(case.state, case.questions[0].expected) for case in cases]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", 'text,label\n"a, b",x\n007,1.10\nc,x\n'),
        ("csv", "\ufeffExport of May\r\n\r\nLABEL; Text ;\r\nx;a, b;\r\n;;\r\n1.10 ;007;\r\nx;c;\r\n"),
        ("csv", '```csv\ntext,label\n"a, b",x\n007,1.10\nc,x\n```\n'),
        ("tsv", "Message\tCategory\tCreated at\na, b\tx\tMay\n007\t1.10\tMay\nc\tx\tMay"),
        ("csv", ',ticket,team\n0,"a, b",x\n1,007,1.10\n2,c,x\n'),
        ("csv", 'wish,label\n"a, b",x\n007,1.10\nc,x\n'),
        ("csv", 'text,label,label_text\n"a, b",0,x\n007,1,1.10\nc,0,x\n'),
        ("jsonl", '{"text":"a, b","label":"x"}\n{"text":"007","label":1.10}\n{"Text":"c","Label":"x"}'),
        ("yaml", "- text: a, b\n  label: x\n- {text: 007, label: 1.10}\n- {text: c, label: x}"),
    ],
)
def test_a_text_and_a_label_however_they_are_saved(read, suffix, text):
    cases = read(text, suffix)
    assert answers(cases) == [("a, b", "x"), ("007", "1.10"), ("c", "x")]
    assert {(case.questions[0].type, case.questions[0].labels) for case in cases} == {("choice", ("1.10", "x"))}


def test_labels_that_differ_by_case_or_spaces_are_one(read):
    cases = read("text,label\na,late  parcel\nb,Late parcel\nc, Late parcel \nd,Ｌate parcel.\ne,billing\n")
    assert [label for _, label in answers(cases)] == ["Late parcel"] * 4 + ["billing"]
    assert cases[0].questions[0].labels == ("billing", "Late parcel")


@pytest.mark.parametrize("labels", [("Yes", "no"), ("TRUE", "FALSE"), ("1", "0"), ("1.0", "0.0"), ("y", "N")])
def test_a_yes_no_column_is_a_noul(read, labels):
    cases = read("text,is_spam,remarks\na,{},checked\nb,{}\n".format(*labels))
    assert answers(cases) == [("a", "yes"), ("b", "no")]
    assert (cases[0].questions[0].type, cases[0].questions[0].instructions) == (
        "noul",
        'Is "is spam" true of this text?',
    )


def test_ids_hold_when_rows_move_or_are_added(read):
    before = read("text,label\na,x\na,x\na,y\nb,y\n")
    after = read("text,label\nnew,z\nb,y\na,y\na,x\na,x\n")
    assert len({case.id for case in before}) == 4
    assert dict(zip((c.id for c in before), answers(before), strict=True)).items() < (
        dict(zip((c.id for c in after), answers(after), strict=True)).items()
    )


def test_ids_and_subsets_ignore_how_letters_are_written(read):
    one, other = (read(f"text,label,subset\na,x,en\n{row}") for row in ("\u00e9,y,en", "e\u0301,Y,EN"))
    assert [(case.id, case.subset) for case in one] == [(case.id, case.subset) for case in other]


def test_a_key_that_the_first_record_lacks(read):
    assert read("- {text: a, label: x}\n- {text: b, label: y, subset: en}", "yaml")[1].subset == "en"


def test_ids_subsets_and_the_question(read):
    cases = read("ID,Subset,Text,Label\n007,en,a,x\n8,,b,y\n", question="Which team?")
    assert [(case.id, case.subset, case.questions[0].instructions) for case in cases] == [
        ("007", "en", "Which team?"),
        ("8", None, "Which team?"),
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("text,label\na,x\nb,\nc,y", "3: 'label' is empty; fill in"),
        ("text,label\na,x\n ,y", "3: 'text' is empty; fill in"),
        ("text,label\na,x\nb,X", "1: every row has the label 'x'; add examples"),
        ("subject,body,label\na,b,x", "1: cannot tell .* text among 'subject', 'body'; .*--text-column"),
        ("text,intent,sentiment\na,b,x", "1: cannot tell .* label among 'intent', 'sentiment'; .*--label-column"),
        ("text,team,owner\na,b,x", "1: cannot tell which column is the label among 'team', 'owner'"),
        ("text,label,Label\na,b,x", "1: the column 'label' is there twice"),
        ("My parcel is late,shipping\nCharged twice,billing", "1: cannot tell what .* in a header row"),
        ("hello,question\nbye,greeting\nwhy,question", "1: .*in a header row"),
        ("What did you think of it?,2024 score\nFine,3", "1: cannot tell what the columns 'What did"),
        ("", "1: cannot read any row"),
        ("text,label" + "".join(f"\na,{min(n, 8)}" for n in range(10)), "1: 9 of the 10 .*--label-column label"),
        ("question,a,b,c,answer\nq,x,y,z,1\nr,x,y,z,2", "1: cannot tell whether the answers count options from 0"),
        ("question,a,b,answer\nq,x,y,A\nr,x,y,C", "3: 'C' is not the letter"),
        ("text,label\na, b,x", "2: more cells"),
        ('text,label\n"a,x\nb,y', "2: a quoted cell"),
        ("id,text,label\n1,a,x\n1,b,y", "3: the id '1' is already used on line 2"),
        ("text,label\n", " holds no cases"),
    ],
)
def test_a_fault_names_its_line_and_its_fix(read, text, fault):
    with pytest.raises(InputError, match=rf"c\.csv:{fault}"):
        read(text)


def test_labels_that_seldom_repeat_in_a_small_file(read):
    assert len(read("text,team\na,v\nb,w\nc,x\nd,y\ne,v\n")[0].questions[0].labels) == 4


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "Question,A,B,C,Answer\nq,x,y,z,A\nr,x,y,z,(c)"),
        ("csv", "question,option_a,option_b,option_c,answer\nq,x,y,z,1\nr,x,y,z,3"),
        ("csv", "question,choices,answer\nq,\"['x', 'y', 'z']\",x\nr,\"['x', 'y', 'z']\",z"),
        (
            "yaml",
            "- {question: q, subject: s, choices: [x, y, z], answer: 0}\n- {question: r, choices: [x, y, z], "
            "answer: 2}",
        ),
    ],
)
def test_an_option_is_named_by_its_letter_number_or_text(read, suffix, text):
    cases = read(text, suffix)
    assert answers(cases) == [("q", "x"), ("r", "z")]
    assert cases[0].questions[0].labels == ("x", "y", "z")


def test_the_example_as_a_suite():
    suite = Decisions(kind="systemone", file="tickets.csv", question="Which team?")
    cases = build_cases("tickets", suite, EXAMPLE / "matrix.yaml", Sources())
    assert len(cases) == 60
    assert {(len(case.questions[0].labels), case.questions[0].instructions) for case in cases} == {(6, "Which team?")}
