"""The text suites of v1 and v2: ids, draws, orders and golds."""

import json
from collections import Counter
from random import Random

import polars as pl
import pytest

from dgem_matrix.datasets.sources import PARQUET, Sources
from dgem_matrix.dgem.cases.builders import BUILDERS
from dgem_matrix.engine.loader import load_matrix
from tests.support.data import INTENTS, data_folder, write_parquet

TEXT_SUITES = sorted(set(BUILDERS) - {"vision", "vision_spot", "bbox"})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return data_folder(tmp_path_factory.mktemp("data"), None)


@pytest.fixture
def build(data):
    return lambda name: BUILDERS[name](Sources(data))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_every_suite_has_a_builder(version):
    assert {suite.cases or name for name, suite in load_matrix(version).with_answers.items()} <= set(BUILDERS)


@pytest.mark.parametrize("name", TEXT_SUITES)
def test_cases_repeat_and_their_golds_are_labels(build, name):
    cases = build(name)
    assert len({case.id for case in cases}) == len(cases) > 0
    assert repr(cases) == repr(build(name))
    assert all(asked.expected in (*asked.labels, None) for case in cases for asked in case.questions)


def test_jev_native_asks_everything_as_a_choice_in_the_order_of_labels(build):
    cases = build("jev_native")
    size, late = (case.questions[0] for case in cases[:2])
    assert size.labels == ("van", "bike", "lorry")
    assert build("jev_systemone")[0].questions[0].labels == ("bike", "lorry", "van")
    assert late.criteria == {"yes": "past the limit", "no": "within the limit"}
    assert (list(cases[1].state), cases[1].instructions, cases[1].samples) == (["state"], late.instructions, 1)
    pairs = zip(cases, build("jev_systemone"), strict=True)
    scores = [native.questions[0] for native, typed in pairs if typed.questions[0].type == "score"]
    assert scores
    assert all(asked.type == "choice" and tuple(asked.criteria.values()) == asked.labels for asked in scores)


def test_intent_slices(build):
    bank, clinc = build("intents_banking77")[0], build("intents_clinc150")[-1]
    assert (list(bank.state), list(bank.questions[0].criteria.values())) == (["customer_utterance"], [None] * 30)
    assert list(clinc.state) == ["user_utterance"]
    assert [(asked.id, asked.expected) for asked in clinc.questions] == [("domain", None), ("intent", "oos")]
    both = build("intents_systemone")
    assert [case.subset for case in both] == ["banking77"] * 30 + ["clinc150"] * 30
    assert both[0].questions[0].criteria["add_card"] == "add card"
    assert "out of scope" in both[-1].questions[0].criteria["oos"]


def test_calib_systemone_carries_its_context_and_is_graded_exactly(build):
    pairs = list(zip(build("calibration"), build("calib_systemone"), strict=True))
    assert any(native.questions[0].tolerance for native, _ in pairs)
    for native, case in pairs:
        (was,), (asked,) = native.questions, case.questions
        assert asked.instructions == f"{native.instructions}\n\nQuestion: {was.instructions}"
        assert (asked.id, asked.tolerance, case.instructions, case.samples) == ("decision", 0, None, None)
        assert asked.type != "choice" or all(asked.criteria.values())


def test_di_wide_shuffles_a_fresh_copy_for_each_row(build):
    random = Random(13)
    for case in build("di_wide"):
        options = sorted(INTENTS)
        random.shuffle(options)
        assert list(case.questions[0].labels) == options


def test_di_catchall_draws_in_scope_rows_first(build, data):
    texts = pl.read_parquet(data / "clinc150" / f"plus/validation{PARQUET}")["text"].to_list()
    inside, outside, random = texts[:90], texts[90:], Random(20261002)
    random.shuffle(inside)
    random.shuffle(outside)
    cases = build("di_catchall")
    assert [case.questions[0].instructions.split("\n")[-1] for case in cases] == inside[:80] + outside[:20]
    last = cases[-1].questions[0]
    assert (cases[-1].id, cases[-1].state, cases[-1].subset) == ("di_catchall-099", {}, "oos")
    assert last.expected == f"option_{sorted([*INTENTS, 'oos']).index('oos')}"
    assert all(marker in last.criteria[last.expected] for marker in ("out of scope", "none of the listed"))


def test_rag_dev_draws_from_each_task_in_sorted_order(build):
    random, ids = Random(20261002), []
    for task, first in (("Data2txt", 2), ("QA", 1), ("Summary", 0)):
        group = list(range(first, 240, 3))
        random.shuffle(group)
        ids += [f"rag_dev-{task}-{n}" for n in group[:66]]
    cases = build("rag_dev")
    assert [case.id for case in cases] == ids
    for case in cases:
        n = int(case.id.split("-")[-1])
        assert (case.questions[0].expected == "yes") == (n % 5 == 0 or n % 7 == 0)
        assert ("\n" in case.state["prompt"]) == (case.subset != "Data2txt")


@pytest.mark.parametrize("as_text", [json.dumps, repr])
def test_ragtruth_marks_may_be_text(tmp_path, as_text):
    row = {"id": "7", "task_type": "QA", "query": "q", "context": None, "output": "o"}
    marks = as_text({"evident_conflict": 0, "baseless_info": 2})
    write_parquet(tmp_path / "ragtruth" / f"data/train{PARQUET}", [row | {"hallucination_labels_processed": marks}])
    (case,) = BUILDERS["rag_dev"](Sources(tmp_path))
    assert (case.state, case.questions[0].expected) == ({"prompt": "q", "response": "o"}, "yes")


def test_typed_golds(tmp_path):
    cases = {
        "a": ({"type": "noul"}, {"label": "True", "noul": 0.6, "probabilities": {"true": 0.75}}),
        "b": ({"type": "noul"}, {"label": False, "noul": 0.25}),
        "c": ({"type": "noul"}, {"label": "false"}),
        "d": ({"type": "choice", "criteria": {"y": "", "x": ""}}, {"label": "x", "probabilities": {"x": 0.5}}),
        "e": (
            {"type": "score", "criteria": ["lo", "hi"]},
            {"label": 1, "score": 0.75, "probabilities": {"0": 1, "1": 3}},
        ),
    }
    questions, gold = (json.dumps({id: pair[side] for id, pair in cases.items()}) for side in (0, 1))
    row = {"workflow": "w", "state": '"text"', "questions": questions, "gold": gold}
    write_parquet(tmp_path / "typed" / f"all/test{PARQUET}", [row])
    (case,) = BUILDERS["typed"](Sources(tmp_path))
    assert (case.id, case.state, case.subset, case.questions[-1].gold_value) == ("typed-000", "text", "w", 0.75)
    assert [(asked.expected, asked.soft) for asked in case.questions] == [
        ("yes", {"yes": 0.75, "no": 0.25}),
        ("no", {"yes": 0.25, "no": 0.75}),
        ("no", {"yes": 0.5, "no": 0.5}),
        ("x", {"y": 0, "x": 1}),
        ("1", {"0": 0.25, "1": 0.75}),
    ]


def test_order_has_four_blocks_of_choices(build):
    cases = build("order")
    assert list({case.block: case.id for case in reversed(cases)}.items())[::-1] == [
        ("order_massive_en", "order_massive_en-en-000"),
        ("order_emotion", "order_emotion-000"),
        ("order_xnli_en", "order_xnli_en-en-000"),
        ("order_jev_choice", "easy-size-0"),
    ]
    assert {case.questions[0].type for case in cases} == {"choice"}


def test_real_data_gives_the_published_sizes(real_data, tmp_path):
    sources = Sources(data_folder(tmp_path, real_data))
    massive, xnli, wide, catchall = (BUILDERS[name](sources) for name in ("massive", "xnli", "di_wide", "di_catchall"))
    assert (len(massive), massive[0].id, massive[-1].id) == (5100, "massive-af-000", "massive-zh-TW-099")
    assert {len(case.questions[0].labels) for case in massive} == {20}
    assert (len(xnli), xnli[0].id, xnli[-1].id) == (4500, "xnli-ar-000", "xnli-zh-299")
    assert set(Counter(case.questions[0].expected for case in xnli).values()) == {1500}
    assert (len(wide), len(wide[0].questions[0].labels)) == (100, 59)
    assert Counter(case.subset for case in catchall) == {"in": 80, "oos": 20}
    assert catchall[0].questions[0].labels == tuple(f"option_{n}" for n in range(151))
