"""Answering one case in several requests, as the dgem binary does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.client.target import Target
from dgem_matrix.protocols import brackets
from dgem_matrix.protocols.base import Ask
from dgem_matrix.response import Answer, Failure, Response, top_label


class _Unanswered(Exception):
    """Ends the rounds. The binary would fill in equal probabilities, which turns an error into a wrong answer."""

    def __init__(self, response: Response) -> None:
        self.response = response


class _Rounds:
    """Numbers a case's requests, so that the journal holds each one, and adds up their times."""

    def __init__(self, case: Case, ask: Ask, target: Target) -> None:
        self._case, self._ask = case, ask
        self._batch = target.protocol.questions_per_request
        self._responses: list[Response] = []
        self._labels_only = False

    async def answers(self, questions: Sequence[Question]) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        for start in range(0, len(questions), self._batch):
            id = f"{self._case.id}\n{len(self._responses)}"
            response = await self._ask(
                replace(self._case, id=id, questions=tuple(questions[start : start + self._batch]))
            )
            self._responses.append(response)
            if response.failure:
                raise _Unanswered(response)
            answers |= response.answers
        return answers

    async def choices(self, questions: Sequence[Question]) -> list[brackets.Distribution]:
        answers, found = await self.answers(questions), []
        for question in questions:
            if (answer := answers.get(question.id)) is None:
                raise _Unanswered(Response(failure=Failure("bad_answer", "a bracket came back without an answer")))
            self._labels_only |= isinstance(answer, str)
            found.append(
                {label: float(label == answer) for label in question.labels} if isinstance(answer, str) else answer
            )
        return found

    def response(self, answers: dict[str, Answer]) -> Response:
        wall, server = ([getattr(one, name) or 0.0 for one in self._responses] for name in ("wall_ms", "server_ms"))
        if self._labels_only:  # then the probabilities of the rounds are ours, not the model's
            answers = {id: top_label(one, tuple(one)) for id, one in answers.items()}
        read, written = (
            sum(getattr(one, name) or 0 for one in self._responses) or None
            for name in ("prompt_tokens", "completion_tokens")
        )
        total = replace(self._responses[-1], prompt_tokens=read, completion_tokens=written, text=None)
        return replace(total, answers=answers, wall_ms=sum(wall), server_ms=sum(server) or None)


def _is_wide(question: Question, target: Target) -> bool:
    return question.type == "choice" and len(question.criteria) > target.max_options


async def ask_native(ask: Ask, target: Target, case: Case) -> Response:
    """As the bench-* commands: one request, unless a choice is too wide for it."""
    wide = [question for question in case.questions if _is_wide(question, target)]
    if not wide and (len(case.questions) == 1 or target.protocol.questions_per_request > 1):
        return await ask(case)
    rounds = _Rounds(case, ask, target)
    try:
        answers = await rounds.answers([question for question in case.questions if question not in wide])
        for question in wide:
            answers[question.id] = await brackets.keep_top_five(question, rounds.choices, target.max_options)
    except _Unanswered as stop:
        return stop.response
    return rounds.response(answers)


def _as_sent(question: Question, target: Target) -> Question:
    if question.type == "noul" and target.options.noul_mode == "choice":
        meanings = question.criteria or {}
        return replace(question, type="choice", criteria={"no": meanings.get("false"), "yes": meanings.get("true")})
    if question.type == "choice":
        return replace(question, criteria=dict(sorted(question.criteria.items())))
    return question


async def ask_adapted(ask: Ask, target: Target, temperature: float, case: Case) -> Response:
    """As `dgem systemone serve`: sorted questions in batches, then each wide choice in brackets."""
    questions = sorted((_as_sent(question, target) for question in case.questions), key=lambda question: question.id)
    rounds = _Rounds(
        replace(case, instructions=case.instructions or wording("probes")["adapter"], samples=1), ask, target
    )
    in_brackets = partial(brackets.bracket_and_fuse, ask=rounds.choices, mode=target.options.catch_all or "off")
    try:
        answers = await rounds.answers([question for question in questions if not _is_wide(question, target)])
        answers |= {question.id: await in_brackets(question) for question in questions if _is_wide(question, target)}
    except _Unanswered as stop:
        return stop.response
    for question in case.questions:
        if question.type == "choice" and isinstance(answer := answers.get(question.id), dict):
            answers[question.id] = brackets.cleaned(answer, temperature)
    return rounds.response(answers)
