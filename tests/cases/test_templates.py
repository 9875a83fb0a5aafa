import json

import pytest

from dgem_matrix.cases.golden.prompt import read_template, wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.reading import Reading
from dgem_matrix.checks.registry import check_keys
from dgem_matrix.errors import InputError

SHOTS = [
    {"role": "system", "content": "Sort tickets."},
    {"role": "user", "content": "Lost box"},
    {"role": "assistant", "content": "post"},
    {"role": "user", "content": "{text}"},
]
QUIZ = "question,A,B,C,answer\nWhich floats?,Lead,,Cork,C\n"


@pytest.fixture
def ask(tmp_path):
    def ask(text, prompt=None, system=None, suffix="csv", **columns):
        """The texts of the first case's messages, and its checks."""
        path = tmp_path / f"t.{suffix}"
        path.write_text(text)
        case = read_golden(path, Reading(templates=tuple(filter(None, (prompt, system))), **columns))[0]
        return [one["content"] for one in wrap(case.state, prompt, system, case.variables)], check_keys(case.checks)

    return ask


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "Item Name,price,equals\n{price},9.50,a\n"),
        ("jsonl", '{"item_name": "{price}", "price": 9.50, "equals": "a"}'),
        ("yaml", "- {item-name: '{price}', price: 9.50, equals: a}"),
    ],
)
def test_any_column_is_filled_in_once_as_it_was_typed(ask, suffix, text):
    texts, _ = ask(text, '{Item Name} at {{ price }}, as {"a": 1}', "Prices near {price}.", suffix)
    assert texts == ["Prices near 9.50.", '{price} at 9.50, as {"a": 1}']


def test_the_right_answer_is_never_filled_in(ask):
    assert ask("text,label\na,x\nb,y\n", "{input} {label}") == (["a {label}"], {"label": "x"})
    with pytest.raises(InputError, match=r"has \{answer\}.*holds the right answer"):
        ask("question,answer\na,5\n", "{question} {answer}")


def test_a_misspelt_column_is_refused(ask):
    with pytest.raises(InputError, match=r"t\.csv:1: the template has \{langauge\}.*did you mean 'language'"):
        ask("input,language,equals\na,b,c\n", "{input} in {langauge}")


@pytest.mark.parametrize("column", ["label", "category", "team"])
def test_labelled_examples_go_into_few_shot_turns(ask, column):
    texts, checks = ask(f"text,{column}\nPaid twice,money\nLate,post\nLater,post\n", SHOTS)
    assert (texts, checks) == (["Sort tickets.", "Lost box", "post", "Paid twice"], {"label": "money"})


def test_a_named_text_column_keeps_its_label(ask):
    text = "subject,body,intent\nHi,Paid twice,money\nHo,Late,post\n"
    assert ask(text, "Sort: {input}", text_column="body") == (["Sort: Paid twice"], {"label": "money"})


def test_with_no_prompt_the_labels_are_offered(ask):
    texts, _ = ask("text,label\nPaid twice,money\nLate,post\n")
    assert texts == ["Paid twice\n\nWhich label fits this text best? Answer with one of: money, post."]


@pytest.mark.parametrize(
    ("prompt", "system", "asked"),
    [
        (None, None, "Which floats?\nA. Lead\nC. Cork\n\nAnswer with the letter of the right option."),
        (None, "Give a letter.", "Which floats?\nA. Lead\nC. Cork"),
        ("Q: {question}", None, "Q: Which floats?\nA. Lead\nC. Cork"),
        ("{question} a) {A} b) {B} c) {C}", None, "Which floats? a) Lead b)  c) Cork"),
    ],
)
def test_options_are_always_shown_and_keep_their_letters(ask, prompt, system, asked):
    texts, checks = ask(QUIZ, prompt, system)
    assert (texts[-1], checks) == (asked, {"label": "C"})


def test_a_template_keeps_earlier_turns_and_images():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    messages = [*SHOTS[1:3], {"role": "user", "content": [{"type": "text", "text": "This?"}, image]}]
    assert wrap(messages, "Q: {input}", None) == [
        *SHOTS[1:3],
        {"role": "user", "content": [image, {"type": "text", "text": "Q: This?"}]},
    ]


@pytest.mark.parametrize(
    ("name", "text", "template"),
    [
        ("p.json", json.dumps(SHOTS), SHOTS),
        ("p.yaml", "- role: user\n  content: '{text}'\n", SHOTS[-1:]),
        ("p.txt", "[Ticket] {text}\n", "[Ticket] {text}"),
    ],
)
def test_a_prompt_file_holds_text_or_messages(tmp_path, name, text, template):
    (tmp_path / name).write_text(text)
    assert read_template(tmp_path / name) == template
