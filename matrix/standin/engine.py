"""Plans the reads of a request, and has the simulated model answer them."""

import math
import re
from dataclasses import dataclass, field
from itertools import islice

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Question
from dgem_matrix.jsonio import Json
from dgem_matrix.standin.identity import canonical, draw, scene_of
from dgem_matrix.standin.key import AnswerKey, Item, topic_of
from dgem_matrix.standin.model import Model, faults_for
from dgem_matrix.standin.parsing import Asked, DecisionRequest
from dgem_matrix.standin.refusals import BadSchema, EngineRefusal
from dgem_matrix.standin.settings import Settings

CHARS_PER_TOKEN = 4
CANVAS_TOKENS = 128
FRAME_TOKENS = 60  # the server's own wording around the state and the questions
IMAGE_TOKENS = 280
IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"RIFF", b"GIF8")
NON_LATIN = re.compile("[\u0370-\u1dff\u1f00-\u1fff\u2e80-\ud7ff]")


@dataclass(slots=True)
class Answer:
    question: Question
    reads: list[list[float]]
    probabilities: list[float] = field(init=False)
    winner: int = field(init=False)

    def __post_init__(self) -> None:
        self.probabilities = [sum(column) / len(column) for column in zip(*self.reads, strict=True)]
        self.winner = argmax(self.probabilities)

    @property
    def name(self) -> str:
        """The winner, as `ask_if` names it."""
        question = self.question
        return str(question.criteria[self.winner]) if question.type == "score" else question.labels[self.winner]


@dataclass(slots=True)
class Decision:
    request: DecisionRequest
    stages: list[list[str]]
    isolated: list[str]
    prompt_tokens: int
    answers: dict[str, Answer] = field(default_factory=dict)
    groups: list[list[Answer]] = field(default_factory=list)
    skipped: Json = field(default_factory=dict)

    @property
    def reads(self) -> int:
        return sum(len(group[0].reads) for group in self.groups)

    @property
    def output_tokens(self) -> int:
        return self.request.think + sum(map(_canvas_tokens, self.answers))


class Engine:
    def __init__(self, key: AnswerKey) -> None:
        self._key, self._model = key, Model()

    def decide(self, request: DecisionRequest, settings: Settings) -> Decision:
        stages = _stages(request.questions)
        scene, context = scene_of(request.state, request.images), canonical(request.instructions)
        known: dict[str, tuple[int, Item | None]] = {}
        for asked in request.questions:
            topic = topic_of(scene, asked.question)
            known[asked.question.id] = topic, self._key.find(topic, context, asked.question)
        tokens = _prompt_tokens(request, context)
        _check_prompt(request, tokens, [item for _, item in known.values()], settings)

        decision = Decision(request, [[a.question.id for a in stage] for stage in stages], _isolated(request), tokens)
        non_latin = settings.garble and NON_LATIN.search(request.state) is not None
        for stage in stages:
            due = [asked.question for asked in stage if not _skip(asked, decision)]
            for group in _groups(due, decision.isolated):
                streams = [self._model.reads(q, *known[q.id], settings, non_latin) for q in group]
                reads = [list(islice(stream, request.samples or 1)) for stream in streams]
                if request.samples is None and any(entropy(first) > request.auto_threshold for (first,) in reads):
                    for taken, stream in zip(reads, streams, strict=True):
                        taken.extend(islice(stream, request.auto_max - 1))
                nouls = [place for place, question in enumerate(group) if question.type == "noul"]
                for place in nouls[1:]:
                    if draw(scene, "coupling") < faults_for(known[group[place].id][1], settings).coupling:
                        reads[place] = reads[nouls[0]]
                decision.groups.append(list(map(Answer, group, reads, strict=False)))
                decision.answers.update((answer.question.id, answer) for answer in decision.groups[-1])
        return decision


def argmax(values: list[float]) -> int:
    return values.index(max(values))


def entropy(probabilities: list[float]) -> float:
    return -sum(p * math.log(p) for p in probabilities if p)


def _canvas_tokens(question_id: str) -> int:
    return len(question_id) // CHARS_PER_TOKEN + 4


def _prompt_tokens(request: DecisionRequest, context: str) -> int:
    wording = jsonio.encode([(a.question.instructions, a.question.criteria) for a in request.questions]).decode()
    characters = len(request.state) + len(context) + len(wording)
    return FRAME_TOKENS + characters // CHARS_PER_TOKEN + IMAGE_TOKENS * len(request.images)


def _check_prompt(request: DecisionRequest, tokens: int, items: list[Item | None], settings: Settings) -> None:
    if any(_canvas_tokens(asked.question.id) > CANVAS_TOKENS for asked in request.questions):
        raise BadSchema(f"an answer does not fit: the canvas holds at most {CANVAS_TOKENS} tokens")
    if not all(image.startswith(IMAGE_SIGNATURES) for image in request.images):
        raise EngineRefusal("cannot identify image file")
    refused = any(item and item.case_ease < faults_for(item, settings).refuse for item in items)
    if refused or tokens + request.think + CANVAS_TOKENS > settings.context_tokens:
        raise EngineRefusal(f"the prompt exceeds this model's maximum context length of {settings.context_tokens}")


def _stages(questions: list[Asked]) -> list[list[Asked]]:
    stages, done = [], set[str]()
    while waiting := [asked for asked in questions if asked.question.id not in done]:
        ready = [asked for asked in waiting if done.issuperset(asked.depends_on)]
        if not ready:
            raise BadSchema(f"question {waiting[0].question.id!r}: depends_on names an unknown id or forms a cycle")
        stages.append(ready)
        done.update(asked.question.id for asked in ready)
    return stages


def _isolated(request: DecisionRequest) -> list[str]:
    count = len(request.questions)
    mode = request.isolate if 2 <= count <= 8 else "none"
    if mode == "auto":
        nouls = sum(asked.question.type == "noul" for asked in request.questions)
        mode = "noul" if count <= 3 and nouls >= 2 and not request.images else "none"
    return [asked.question.id for asked in request.questions if asked.alone or mode in ("all", asked.question.type)]


def _skip(asked: Asked, decision: Decision) -> bool:
    """Whether `ask_if` rules the question out; if so, the decision records why."""
    for other, wanted in asked.ask_if.items():
        was = decision.answers[other].name if other in decision.answers else None
        if was not in wanted:
            decision.skipped[asked.question.id] = {"because": other, "was": was, "wanted": wanted}
            return True
    return False


def _groups(questions: list[Question], isolated: list[str]) -> list[list[Question]]:
    """Questions that are read together: as many as fit on the canvas."""
    groups: list[list[Question]] = []
    room = 0
    for question in questions:
        if question.id not in isolated:
            if _canvas_tokens(question.id) > room:
                groups.append([])
                room = CANVAS_TOKENS
            groups[-1].append(question)
            room -= _canvas_tokens(question.id)
    return groups + [[question] for question in questions if question.id in isolated]
