"""The builtin suites as a whole: frozen, distinct, balanced, and free of shortcuts."""

import hashlib
import json
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgem_matrix.cases.builtin import grounding, languages, mixed, multi, ratings, routing, rules
from dgem_matrix.cases.builtin.registry import EVERYDAY, HELD_OUT
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.engine.loader import load_matrix, matrix_path
from dgem_matrix.registry import CASE_BUILDERS

SUITES = {name: build(Sources()) for name, build in CASE_BUILDERS.items() if name.startswith(("builtin_", "heldout_"))}
FAMILIES = [name for name in EVERYDAY | HELD_OUT if name not in ("builtin_mixed", "builtin_chat", "builtin_wide")]

# Runs are compared case by case: a change here makes earlier runs of the matrix incomparable.
DIGESTS = {
    "builtin_spot": "23c370f945329754",
    "builtin_mixed": "fd5e0b02654c1d4f",
    "builtin_chat": "3b06c771865d8590",
    "builtin_rules": "6e0c81c6a1c954e1",
    "builtin_routing": "d27a9551f6a833b8",
    "builtin_grounding": "810c54b0cfd01875",
    "builtin_ratings": "73ad52c358f5212a",
    "builtin_multi": "7ebbb31533c49712",
    "builtin_languages": "e4f8011fb2f19f77",
    "builtin_wide": "a06145bda620d2f4",
    "heldout_languages": "17f9026be304e11b",
    "heldout_rules": "44a0aa158ad04d46",
    "heldout_routing": "8add25e2d8f544fe",
    "heldout_grounding": "17887cefe699d1d1",
    "heldout_ratings": "a6e17ecc14b7a007",
    "heldout_multi": "7f2af3693b6af3a3",
    "builtin_order": "a8caf5a684b26d71",
    "builtin_boxes": "4a0d3ce6007a0be1",
}


def digest(cases):
    rows = [
        (case.id, case.subset, case.state, [astuple(question)[:5] for question in case.questions]) for case in cases
    ]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def test_the_cases_are_frozen():
    assert {name: digest(cases) for name, cases in SUITES.items()} == DIGESTS


def test_the_matrix_lists_every_suite_with_its_size():
    matrix = load_matrix("builtin")
    listed = {suite.cases: suite.n for name in matrix.tiers["T2"] if (suite := matrix.suites[name]).cases}
    sizes = {name: sum(len(case.questions) for case in cases) for name, cases in SUITES.items()}
    assert listed == sizes | {"builtin_boxes": len(SUITES["builtin_boxes"])}


def test_t1_needs_no_file_and_no_binary():
    matrix, sources = load_matrix("builtin"), Sources()
    suites = [build_cases(name, matrix.suites[name], matrix_path("builtin"), sources) for name in matrix.tiers["T1"]]
    assert sum(map(len, suites)) == 1515
    assert not sources.used
    assert not any(getattr(suite, "args", None) for suite in matrix.suites.values())


def test_the_wide_suite_asks_for_every_option():
    cases = SUITES["builtin_wide"]
    assert {frozenset(case.questions[0].labels) for case in cases} == {
        frozenset(case.questions[0].expected for case in cases)
    }
    assert Counter((case.subset, case.questions[0].expected == "out_of_scope") for case in cases) == {
        ("in", False): 48,
        ("oos", True): 12,
    }


def test_the_order_suite_has_choices_only():
    cases = SUITES["builtin_order"]
    assert {question.type for case in cases for question in case.questions} == {"choice"}
    assert list(Counter(case.block for case in cases).values()) == [150] * 4


def test_the_boxes_are_drawn_and_cover_every_kind_of_screen():
    cases = SUITES["builtin_boxes"]
    assert {case.subset for case in cases} == {"geometry", "occlusion", "degradation", "absent"}
    assert all(case.images[0].read_bytes().startswith(b"\x89PNG") for case in cases)


def test_no_id_or_state_occurs_twice():
    cases = [case for suite in SUITES.values() for case in suite]
    assert len({case.id for case in cases}) == len({str((case.state, case.images)) for case in cases}) == len(cases)


@pytest.mark.parametrize("name", FAMILIES)
def test_no_answer_or_position_is_favoured(name):
    places = defaultdict(Counter)
    for case in SUITES[name]:
        for question in case.questions:
            places[case.subset, question.id, len(question.labels)][question.labels.index(question.expected)] += 1
    for (*group, width), counts in places.items():
        allowed = {"builtin_multi": 6, "heldout_multi": 12}.get(
            name, 1
        )  # there, a record's third question is drawn at random
        assert max(counts.values()) - min(counts[place] for place in range(width)) <= allowed, group


@pytest.mark.parametrize("family", [rules, grounding])
def test_word_counts_do_not_give_yes_or_no_away(family):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import BernoulliNB

    cases = [case for case in family.build(1, 2000, "x") if case.questions[0].type == "noul"]
    words = CountVectorizer().fit_transform(f"{case.state} {case.questions[0].instructions}" for case in cases)
    answers = [case.questions[0].expected for case in cases]
    assert BernoulliNB().fit(words[:800], answers[:800]).score(words[800:], answers[800:]) < 0.56


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_any_seed_gives_well_formed_cases(seed):
    for build in (
        languages.build_spot,
        *(f.build for f in (rules, routing, grounding, ratings, multi, languages, mixed)),
    ):
        cases = build(seed, 60, "x")
        assert len(cases) == 60
        for case in cases:
            texts = [str(value) for value in case.state.values() if isinstance(value, str)]
            for question in case.questions:
                assert question.expected in question.labels
                texts.append(question.instructions)
            assert not set("[]{}|") & set("".join(texts))


def test_routing_takes_a_number_of_options():
    assert {len(case.questions[0].labels) for case in routing.build(1, 100, "x", options=8)} == {8}
    with pytest.raises(ValueError, match="3 to 8 options"):
        routing.build(1, 100, "x", options=9)


def test_a_count_beyond_the_wording_is_refused():
    with pytest.raises(ValueError, match="too small for 5000 distinct cases"):
        languages.build_spot(1, 5000, "x")


def test_building_imports_nothing_heavy():
    code = (
        "import sys; from dgem_matrix.cases.builtin.registry import EVERYDAY; [b() for b in EVERYDAY.values()];"
        "print({'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
