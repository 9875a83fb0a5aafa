"""Whether a document supports a claim. A false claim borrows its value from the document, so overlap tells nothing."""

from dataclasses import dataclass

from dgem_matrix.cases.builtin.draw import Draft, Draw, Maker, Wording, generate, wording, yes_no
from dgem_matrix.cases.model import Case, Question


@dataclass(frozen=True, slots=True)
class Fact:
    """One attribute of two subjects, with a different value for each."""

    words: Wording
    subjects: list[str]
    values: list[int | str]

    def say(self, draw: Draw, form: str, subject: int, value: int) -> str:
        return draw.say(self.words[form], it=self.subjects[subject], value=self.values[value])

    def stated(self, draw: Draw) -> list[str]:
        return [self.say(draw, "fact", 0, 0), self.say(draw, "fact", 1, 1)]


def _scene(draw: Draw, numeric: bool = False) -> tuple[Fact, list[str]]:
    """The fact in question, and sentences on other attributes of the same subjects."""
    topic = draw.pick(wording("grounding")["topics"])
    subjects = draw.sample(topic["subjects"], 2)
    asked = draw.pick([words for words in topic["attributes"] if not numeric or "more" in words])
    others = draw.sample((words for words in topic["attributes"] if words is not asked), draw.between(1, 2))
    fact, *rest = (
        Fact(words, subjects, draw.sample(words.get("values") or range(*words["range"]), 2))
        for words in (asked, *others)
    )
    return fact, [sentence for other in rest for sentence in other.stated(draw)]


def _state(draw: Draw, sentences: list[str], claim: str) -> dict[str, str]:
    return {"document": " ".join(draw.shuffled(sentences)), "claim": claim}


def _supported(draw: Draw, turn: int) -> tuple[Question, ...]:
    return (yes_no("supported", draw.say(wording("grounding")["question"]), turn % 2 == 0),)


def paraphrase(draw: Draw, turn: int) -> Draft:
    fact, filler = _scene(draw)
    return _state(draw, filler + fact.stated(draw), fact.say(draw, "claim", 0, turn % 2)), _supported(draw, turn)


def negation(draw: Draw, turn: int) -> Draft:
    fact, filler = _scene(draw)
    return _state(draw, filler + fact.stated(draw), fact.say(draw, "denial", 0, 1 - turn % 2)), _supported(draw, turn)


def comparison(draw: Draw, turn: int) -> Draft:
    fact, filler = _scene(draw, numeric=True)
    first_has_more = int(fact.values[0]) > int(fact.values[1])
    form = "more" if first_has_more == (turn % 2 == 0) else "less"
    claim = draw.say(fact.words[form], it=fact.subjects[0], other=fact.subjects[1])
    return _state(draw, filler + fact.stated(draw), claim), _supported(draw, turn)


def correction(draw: Draw, turn: int) -> Draft:
    fact, filler = _scene(draw)
    template = draw.pick(wording("grounding")["corrections"])
    corrected = draw.say(template, wrong=fact.say(draw, "fact", 0, 1), right=fact.say(draw, "fact", 0, 0))
    return _state(draw, [*filler, corrected], fact.say(draw, "claim", 0, turn % 2)), _supported(draw, turn)


def three_way(draw: Draw, turn: int) -> Draft:
    words = wording("grounding")
    fact, filler = _scene(draw)
    own, other = fact.stated(draw)
    right = list(words["relations"])[turn % 3]
    # One sentence is left out whatever the answer, so that length tells nothing either.
    sentences = [*filler, other] if right == "not_stated" else [*filler[:-1], own, other]
    claim = fact.say(draw, "claim", 0, 0 if right == "supported" else 1)
    names = draw.shuffled(name for name in words["relations"] if name != right)
    names.insert(turn // 3 % 3, right)
    criteria = {name: words["relations"][name] for name in names}
    question = Question("relation", "choice", draw.say(words["three_way_question"]), criteria, right)
    return _state(draw, sentences, claim), (question,)


MAKERS: dict[str, Maker] = {
    "paraphrase": paraphrase,
    "negation": negation,
    "comparison": comparison,
    "correction": correction,
    "three_way": three_way,
}


def build(seed: int, count: int, prefix: str) -> list[Case]:
    return generate(MAKERS, seed, count, prefix)


def build_yes_no(seed: int, count: int, prefix: str) -> list[Case]:
    """Without the choice, so that the share of yes answers means something."""
    return generate({name: maker for name, maker in MAKERS.items() if maker is not three_way}, seed, count, prefix)
