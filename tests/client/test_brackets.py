import asyncio
import math
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.protocols import brackets
from dgem_matrix.protocols.rounds import ask_adapted, ask_native
from dgem_matrix.response import Failure, Response


def wide(count, **more):
    return Question("q", "choice", "Which?", dict.fromkeys(f"o{n:03}" for n in reversed(range(count))) | more)


def answered(ask, questions, favourite, options="", fail_at=None):
    """The reading, and the requests made to a model that likes one option."""
    sent = []

    async def model(case):
        sent.append(case)
        if len(sent) == fail_at:
            return Response(failure=Failure("error", "busy", 503))
        weights = {q.id: {label: 50.0 if label == favourite else 1.0 for label in q.labels} for q in case.questions}
        shares = {id: {label: w / sum(one.values()) for label, w in one.items()} for id, one in weights.items()}
        return Response(shares, wall_ms=10)

    target = parse_target(f"a=http://h#{options}")
    call = partial(ask, model, target, 1.0) if ask is ask_adapted else partial(ask, model, target)
    return asyncio.run(call(Case("c", "state", tuple(questions)))), sent


def test_the_published_fusion_example():
    rounds = [{"a": 0.7, "b": 0.2, "c": 0.1}, {"d": 0.5, "e": 0.3, "f": 0.2}]
    fused = brackets.fuse(rounds, {"a": 0.8, "b": 0.05, "d": 0.1, "e": 0.05})
    assert fused == pytest.approx({"a": 0.708, "b": 0.04425, "c": 0.085, "d": 0.0885, "e": 0.04425, "f": 0.03})


def test_bracket_sizes():
    assert [[len(one) for one in brackets.split(range(k))] for k in (27, 41)] == [[14, 13], [14, 14, 13]]


@given(st.integers(27, 255), st.sampled_from(["off", "final", "both", "verify"]), st.data())
def test_every_option_gets_a_probability_and_the_favourite_wins(count, mode, data):
    question = wide(count - 1, other="None of the above")
    favourite = data.draw(st.sampled_from(question.labels))
    reading, sent = answered(ask_adapted, [question], favourite, f"catch_all={mode}")
    shares = reading.answers["q"]
    assert set(shares) == set(question.labels) and math.isclose(sum(shares.values()), 1)
    assert max(shares, key=shares.get) == favourite
    assert all(len(case.questions) <= 8 and 2 <= len(q.labels) <= 26 for case in sent for q in case.questions)
    assert len({case.id for case in sent}) == len(sent) and reading.wall_ms == 10 * len(sent)
    assert ("other" in sent[-1].questions[0].labels) or mode == "off"


@pytest.mark.parametrize(("count", "calls"), [(26, 1), (160, 2), (161, 3), (255, 3)])
def test_calls_for_a_width(count, calls):
    assert len(answered(ask_adapted, [wide(count)], "o003")[1]) == calls


def test_questions_are_sorted_and_batched_and_can_go_as_choices():
    nouls = [Question(f"q{n:02}", "noul", criteria={"true": "it is"}) for n in reversed(range(12))]
    reading, sent = answered(ask_adapted, nouls, "yes", "noul_mode=choice")
    assert [[q.id for q in case.questions][::3] for case in sent] == [["q00", "q03", "q06"], ["q08", "q11"]]
    assert sent[0].questions[0].criteria == {"no": None, "yes": "it is"}
    assert all(answer["yes"] > 0.9 for answer in reading.answers.values())


def test_the_native_rounds_keep_five_of_each_group():
    reading, sent = answered(ask_native, [wide(30)], "o003")
    assert [len(case.questions[0].labels) for case in sent] == [15, 15, 10]
    assert max(reading.answers["q"], key=reading.answers["q"].get) == "o003"


@pytest.mark.parametrize("ask", [ask_native, ask_adapted])
def test_a_failed_round_is_an_error_and_not_a_guess(ask):
    reading, _ = answered(ask, [wide(30)], "o003", fail_at=2)
    assert (reading.failure.http_status, reading.answers) == (503, {})


def test_temperature():
    assert brackets.cleaned({"a": 0.9, "b": 0.1, "c": 0}, 2) == pytest.approx({"a": 0.75, "b": 0.25, "c": 0}, abs=1e-3)
