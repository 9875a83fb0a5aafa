"""The answer key: what the simulated model knows, and how hard it finds each question."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.definition.base import Tier
from dgem_matrix.errors import InputError
from dgem_matrix.standin.identity import canonical, digest, draw, scene_of

DEFAULT_ACCURACY = 0.85


@dataclass(slots=True, eq=False)
class Item:
    """A question with a known answer."""

    question: Question
    context: str
    seed: int
    groups: tuple[str | None, ...]  # the suites and subsets that hold it, its first suite first
    accuracy: float = DEFAULT_ACCURACY  # of the items that it was ranked with
    agreement: float | None = None
    rank: int = 0
    ease: float = 0.5  # its quantile in the suite; it is answered wrongly below 1 - accuracy
    case_ease: float = 0.5  # the quantile of its case, by the case's hardest question

    @property
    def suite(self) -> str | None:
        return self.groups[0]


class AnswerKey:
    """Finds a question by state, images and instructions, since ids and option lists change on the way."""

    def __init__(self) -> None:
        self._by_topic: dict[int, list[Item]] = defaultdict(list)
        self._by_wording: dict[int, list[Item]] = defaultdict(list)
        self.groups: set[str] = set()

    def add(
        self,
        cases: Iterable[Case],
        accuracy: float | None = None,
        agreement: float | None = None,
        suite: str | None = None,
    ) -> None:
        """Learn one suite. By default, two runs agree on about 96% of answers at 85% accuracy, and more above."""
        accuracy = DEFAULT_ACCURACY if accuracy is None else accuracy
        if not (0 <= accuracy <= 1 and (agreement is None or 0 <= agreement <= 1)):
            raise InputError("a stand-in's accuracy and agreement must be from 0 to 1")
        fresh: dict[Item, Case] = {}
        shared: set[Item] = set()
        for case in cases:
            groups = (suite, case.subset, case.block)
            self.groups.update(filter(None, groups))
            scene = scene_of(case.state, (path.read_bytes() for path in case.images))
            for question in case.questions:
                if question.expected is None:
                    continue
                item, is_new = self._enter(scene, canonical(case.instructions), question, groups)
                if is_new:
                    fresh[item] = case
                elif item not in fresh:
                    shared.add(item)
        if fresh and accuracy < 1:
            # Items shared with an earlier suite keep their difficulty, so the others make up the difference.
            shortfall = sum(accuracy - (item.ease > 1 - item.accuracy) for item in sorted(shared, key=_seed))
            accuracy = min(max(accuracy + shortfall / len(fresh), 0), 0.9999)
        for item in fresh:
            item.accuracy, item.agreement = accuracy, agreement
        _stratify(fresh)

    def find(self, topic: int, context: str, asked: Question) -> Item | None:
        """The item whose labels cover those asked; of several, the one most like the request."""
        pool = self._by_wording.get(_wording(topic, context, asked)) or self._by_topic.get(topic, [])
        labels = set(asked.labels)
        covering = [item for item in pool if labels.issubset(item.question.labels)]
        if len(covering) < 2:
            return covering[0] if covering else None
        return max(
            covering,
            key=lambda item: (
                len(item.question.labels) == len(labels),
                item.context == context,
                _shared_descriptions(item.question.criteria, asked.criteria),
                item.question.type == asked.type,
                asked.id.startswith(item.question.id),
            ),
        )

    def _enter(self, scene: int, context: str, question: Question, groups: tuple[str | None, ...]) -> tuple[Item, bool]:
        topic = topic_of(scene, question)
        wording = _wording(topic, context, question)
        for item in self._by_wording[wording]:
            if item.question.expected == question.expected:
                item.groups = tuple(dict.fromkeys(item.groups + groups))
                return item, False
        item = Item(question, context, digest(wording, question.expected), groups)
        self._by_wording[wording].append(item)
        self._by_topic[topic].append(item)
        return item, True


def key_for(matrix_name: str, tier: Tier | None = None) -> AnswerKey:
    """The key to every suite of a matrix, or of one tier, whose data is at hand."""
    from dgem_matrix.engine.catalog import known_cases

    key = AnswerKey()
    for suite, cases, accuracy in known_cases(matrix_name, tier):
        key.add(cases, accuracy, suite=suite)
    return key


def topic_of(scene: int, question: Question) -> int:
    return digest(scene, canonical(question.instructions))


def _wording(topic: int, context: str, question: Question) -> int:
    return digest(topic, context, question.type, jsonio.fingerprint(question.criteria or None))


def _shared_descriptions(known: Any, asked: Any) -> int:
    if isinstance(known, dict) and isinstance(asked, dict):
        return sum(known.get(name) == description for name, description in asked.items())
    return int(known == asked)


def _seed(item: Item) -> int:
    return item.seed


def _stratify(cases: dict[Item, Case]) -> None:
    """Give the suite evenly spaced difficulties, dealt so that each subset spans them evenly too."""
    subsets: dict[object, list[Item]] = defaultdict(list)
    for item in sorted(cases, key=_seed):
        subsets[cases[item].block, cases[item].subset].append(item)
    place: dict[Item, float] = {}
    for members in subsets.values():
        offset = draw(members[0].seed, "offset")
        place.update((item, (index + offset) / len(members)) for index, item in enumerate(members))
    ranked = sorted(place, key=place.__getitem__)
    case_ranks: dict[int, int] = {}
    for rank, item in enumerate(ranked):
        item.rank, item.ease = rank, (rank + 0.5) / len(ranked)
        case_ranks.setdefault(id(cases[item]), len(case_ranks))
    for item in ranked:
        item.case_ease = (case_ranks[id(cases[item])] + 0.5) / len(case_ranks)
