"""The fixed requests of the contract and latency suites, most of them about one support ticket."""

from dataclasses import replace

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording


def questions(*ids: str) -> tuple[Question, ...]:
    return tuple(Question(**wording("ticket")["questions"][id]) for id in ids)


def multilingual() -> list[Case]:
    """Their states are objects, because the fault that they guard against is a server escaping non-Latin JSON."""
    words = wording("ticket")
    intent = Question("intent", "choice", wording("massive")["question"], words["alarm_options"], "set_alarm")
    billing = replace(questions("billing")[0], expected="yes")
    alarms = [Case(f"ml_{lang}", {"utterance": text}, (intent,), lang) for lang, text in words["alarm"].items()]
    return [*alarms, Case("ml_el_noul", {"message": words["double_charge_el"]}, (billing,), "el")]


def latency_modes(long_case: Case | None) -> list[Case]:
    words = wording("ticket")
    state = {"ticket": f"{words['ticket']} {words['demand']}"}
    five = questions("urgent", "team", "sentiment", "refund", "churn")
    policy = " ".join(words["policy_clause"].format(number=number, days=number + 9) for number in range(1, 61))
    long_case = long_case or Case("", {"policy": policy, **state}, questions("team"))
    return [
        Case("q1", state, questions("team"), samples=1),
        Case("q5", state, five, samples=1),
        Case("q10", state, (*five, *(replace(question, id=f"{question.id}_b") for question in five)), samples=1),
        replace(long_case, id="long_q1", samples=1),
        Case("q5_s4", state, five, samples=4),
    ]
