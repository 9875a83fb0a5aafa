"""The Decision Index panel's two numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.cases.decision_index import decision_index
from dgem_matrix.dgem.panel import summarise
from dgem_matrix.response import Failure, Response
from tests.support.command import SAMPLES


def case(area, benchmark, fields="q"):
    return Case(benchmark, "", tuple(Question(id, "noul", expected="yes") for id in fields), benchmark, block=area)


def says(**yes):
    return Response({id: {"yes": p, "no": 1 - p} for id, p in yes.items()})


def test_areas_weigh_the_same_and_a_refusal_scores_nothing():
    cases = [case("arts", "a", "pqrs"), case("arts", "b"), case("tools", "c"), case("tools", "API-Bank")]
    readings = [says(p=0.75, q=0.75, r=0.25), Response(failure=Failure("error", "", 422)), says(q=1.0), says(q=0.05)]
    assert summarise(cases, readings) == pytest.approx(
        {"headline_decision_index": 100 * ((0.5 + 0) / 2 + 1) / 2, "ece_10bin": (0.25 + 0.95) / 3}
    )


def test_bare_labels_give_an_index_and_no_ece():
    cases = decision_index(Sources(SAMPLES))
    readings = [Response({asked.id: asked.expected for asked in case.questions}) for case in cases]
    assert {case.block for case in cases} == {"knowledge", "language", "retrieval", "tools", "arts"}
    assert summarise(cases, readings) == {"headline_decision_index": 100, "ece_10bin": None}


@given(st.lists(st.integers(0, 63).map(lambda n: (2 * n + 1) / 128), min_size=1))
def test_ece_matches_a_histogram(yes):
    confidence, right = np.maximum(yes, np.subtract(1, yes)), np.greater(yes, 0.5)
    gaps, _ = np.histogram(confidence, bins=10, range=(0, 1), weights=confidence - right)
    summary = summarise([case("arts", "a")] * len(yes), [says(q=p) for p in yes])
    assert summary["ece_10bin"] == pytest.approx(np.abs(gaps).sum() / len(yes))
