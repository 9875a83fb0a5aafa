from dataclasses import replace
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.standin.engine import Engine
from dgem_matrix.standin.refusals import EngineRefusal
from dgem_matrix.standin.settings import Settings
from tests.standin.asking import accuracy, agreement, answers, choices, decide, key_of

CASES = choices(600)
KEY = key_of(CASES, suite="notes")


def with_options(case, names, id="q"):
    question = case.questions[0]
    return replace(case, questions=(replace(question, id=id, criteria={n: question.criteria[n] for n in names}),))


@given(st.integers(4, 40), st.floats(0.3, 0.99), st.integers(2, 26))
def test_a_small_suite_and_its_subsets_land_on_their_accuracy(count, target, options):
    cases = choices(count, options)
    given = answers(key_of(cases, target), cases, noise=0)
    assert abs(accuracy(given, cases) - target) <= 0.5 / count + 0.005
    assert abs(accuracy(given[::2], cases[::2]) - target) <= 1.5 / len(cases[::2])


def test_repeats_have_the_published_agreement_and_confidence():
    engine = Engine(KEY)
    first, second = answers(KEY, CASES, engine), answers(KEY, CASES, engine)
    assert 0.945 <= agreement(first, second) <= 0.98
    assert accuracy(first, CASES) == pytest.approx(0.85, abs=0.015)
    assert fmean(max(answer.probabilities) for answer in first) == pytest.approx(0.92, abs=0.015)


def test_agreement_can_be_chosen():
    key = key_of(CASES, agreement=0.88)
    assert agreement(answers(key, CASES), answers(key, CASES, seed=1)) == pytest.approx(0.88, abs=0.04)


def test_noise_depends_on_seed_case_and_repeat_alone():
    cases, forwards, backwards = CASES[:20], Engine(KEY), Engine(KEY)
    first = answers(KEY, cases, forwards)
    assert answers(KEY, cases[::-1], backwards)[::-1] == first
    assert answers(KEY, cases, forwards) == answers(KEY, cases, backwards) != first
    assert answers(KEY, cases, seed=1) != first
    assert answers(KEY, cases, seed=1, noise=0) == answers(KEY, cases, noise=0)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [({"accuracy_drop": 10}, 0.75), ({"accuracy_drop": -5}, 0.9), ({"broken": 10}, 0.75), ({"reshuffle": 0.3}, 0.85)],
)
def test_faults_move_accuracy_by_their_points(fault, expected):
    given = answers(KEY, CASES, noise=0, **fault)
    assert accuracy(given, CASES) == pytest.approx(expected, abs=0.012)
    assert agreement(given, answers(KEY, CASES, noise=0)) < 0.96


def test_temperature_changes_confidence_and_no_answer():
    plain, flat = answers(KEY, CASES[:100]), answers(KEY, CASES[:100], temperature=2)
    assert agreement(plain, flat) == 1
    assert all(max(a.probabilities) > max(b.probabilities) for a, b in zip(plain, flat, strict=True))


def test_only_limits_a_fault_to_a_subset_or_a_suite():
    cases = CASES[:100]
    given = answers(KEY, cases, broken=100, only="a")
    assert accuracy(given[::2], cases[::2]) == 0
    assert given[1::2] == answers(KEY, cases[1::2])
    assert accuracy(answers(KEY, cases, broken=100, only="notes"), cases) == 0


def test_always_right_cases_are_spared_unless_their_suite_is_named():
    cases = choices(30)
    key = key_of(cases, 1.0, suite="contract")
    assert accuracy(answers(key, cases, broken=90, accuracy_drop=50, noise=50, refuse=1, order_bias=9), cases) == 1
    assert accuracy(answers(key, cases, broken=100, only="a"), cases) == 1
    assert accuracy(answers(key, cases, broken=100, only="contract"), cases) == 0


@pytest.mark.parametrize(("text", "expected"), [("будильник", 0), ("目覚まし", 0), ("¿qué día? – 5 €", 1)])
def test_garbling_hits_non_latin_states_only(text, expected):
    cases = choices(10, text=text)
    assert accuracy(answers(key_of(cases, 1.0), cases, garble=True), cases) == expected


def test_the_hardest_cases_are_refused_first():
    cases = choices(50)
    key, kept = key_of(cases, 0.8), []
    for case in cases:
        try:
            kept.append(accuracy(answers(key, [case], refuse=0.2, noise=0), [case]))
        except EngineRefusal:
            continue
    assert kept == [1] * 40


def test_a_wide_choice_keeps_its_accuracy_in_brackets():
    cases = choices(150, options=60)
    key = key_of(cases)
    engine, finals = Engine(key), []
    for case in cases:
        names, finalists = sorted(case.questions[0].labels), []
        for start in (0, 20, 40):
            (answer,) = answers(key, [with_options(case, names[start : start + 20], "q_b00")], engine)
            ranked = sorted(zip(answer.probabilities, answer.question.labels, strict=True))
            finalists += [name for _, name in ranked[-2:]]
        finals.append(with_options(case, sorted(finalists)))
    assert accuracy(answers(key, finals, engine), cases) == pytest.approx(0.85, abs=0.03)


def test_option_order_matters_slightly_and_more_with_a_bias():
    reverse = [with_options(case, case.questions[0].labels[::-1]) for case in CASES]
    assert 0.94 < agreement(answers(KEY, CASES, noise=0), answers(KEY, reverse, noise=0)) < 0.995
    assert fmean(answer.winner == 0 for answer in answers(KEY, CASES, order_bias=1)) > 0.35


def test_coupling_copies_the_first_yes_no_answer_unless_isolated():
    case = Case("c", "s", (Question("a", "noul", "A?", expected="yes"), Question("b", "noul", "B?", expected="no")))
    engine, settings = Engine(key_of([case], 1.0)), Settings(coupling=1)
    assert decide(engine, case, settings, isolate="none").answers["b"].name == "yes"
    assert decide(engine, case, settings).answers["b"].name == "no"


def test_the_same_text_with_other_options_is_another_item():
    questions = [
        Question("q", "choice", "Which?", {"x": None, "y": None}, "x"),
        Question("q", "choice", "Which?", {"x": None, "y": None, "z": None}, "y"),
        Question("q", "choice", "Which?", {"x": "left", "y": "right"}, "y"),
    ]
    cases = [Case(str(index), {}, (question,)) for index, question in enumerate(questions)]
    reverse = [with_options(case, case.questions[0].labels[::-1]) for case in cases]
    assert accuracy(answers(key_of(cases, 1.0), cases + reverse), cases + reverse) == 1


def test_suites_that_share_items_each_land_on_their_accuracy():
    cases = choices(200)
    worded = [replace(case, instructions="Sort notes.") for case in cases]
    suites = [(cases[:40], 0.7), (cases, 0.9), (worded, 0.6)]
    key = key_of(*suites[0])
    for suite in suites[1:]:
        key.add(*suite)
    for suite, target in suites:
        assert accuracy(answers(key, suite, noise=0), suite) == pytest.approx(target, abs=0.006)


def test_a_level_within_tolerance_does_not_stand_for_a_wrong_answer():
    question = Question("q", "score", "Stars?", list("01234"), "2", tolerance=1)
    cases = [Case(str(index), f"review {index}", (question,)) for index in range(50)]
    assert fmean(abs(a.winner - 2) <= 1 for a in answers(key_of(cases, 0.8), cases, noise=0)) == 0.8


def test_unknown_questions_get_stable_answers():
    strangers = choices(40, text="unseen")
    given = answers(KEY, strangers, noise=0)
    assert given == answers(KEY, strangers, noise=0, seed=5)
    assert len({answer.name for answer in given}) == 4
