"""The official client of /v1/systemone accepts what the stand-in answers."""

import pytest
from typesafe_sdk import Choice, Noul, RetryPolicy, Score, TypeSafeAPIError, TypeSafeClient

from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings


@pytest.fixture(scope="module")
def client():
    with running(AnswerKey(), Settings(speed=0)) as stand_in:
        options = {"api_key": "unused", "retry": RetryPolicy(max_retries=0), "compression": False}
        with TypeSafeClient(base_url=stand_in.url, **options) as client:
            yield client


def test_each_type_of_question_gets_a_valid_answer(client):
    questions = {
        "damaged": Noul(instructions="Was the item damaged?"),
        "team": Choice(instructions="Who takes it?", criteria={"billing": "Payments", "shipping": "Parcels"}),
        "anger": Score(instructions="How angry?", criteria=["calm", "annoyed", "furious"]),
    }
    answers = client.system_one({"ticket": "My parcel came crushed."}, questions).answers
    assert 0 <= answers["damaged"].noul <= 1 and 0 <= answers["anger"].score <= 2
    assert answers["team"].choice == max(("billing", "shipping"), key=answers["team"].probabilities.get)
    assert [sum(answers[name].probabilities.values()) for name in ("team", "anger")] == pytest.approx([1, 1], abs=1e-3)


def test_a_refusal_arrives_as_the_client_s_own_error(client):
    wide = Choice(instructions="Which?", criteria={f"o{number}": "An option" for number in range(27)})
    with pytest.raises(TypeSafeAPIError, match="at most"):
        client.system_one("text", {"wide": wide})
