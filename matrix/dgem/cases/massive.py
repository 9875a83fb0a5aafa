"""Intents from MASSIVE (FitzGerald et al., 2022; CC BY 4.0)."""

from itertools import islice
from operator import itemgetter
from random import Random

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import spaced, wording
from dgem_matrix.datasets.lock import lock
from dgem_matrix.datasets.sources import Sources

SPOT_LANGUAGES = ("ru", "th", "hi", "ja", "es")
OPTIONS = 20


def _labels(sources: Sources, language: str) -> list[str]:
    return sorted(set(sources.rows("massive", f"test/{language}.json.gz", itemgetter("label_text"))))


def _first_rows(sources: Sources, split: str, language: str, count: int) -> list[tuple[str, str]]:
    return list(islice(sources.rows("massive", f"{split}/{language}.json.gz", itemgetter("text", "label_text")), count))


def _case(id: str, language: str, text: str, gold: str, options: list[str]) -> Case:
    criteria = {option: spaced(option).replace(".", ": ") for option in options}
    question = Question("intent", "choice", wording("massive")["question"], criteria, gold)
    return Case(id, {"utterance": text}, (question,), subset=language)


def sampled(sources: Sources, name: str, split: str, language: str, count: int) -> list[Case]:
    """Each row's intent among 19 others. The draws are dgem's, so that its reference ranges apply."""
    labels, random, cases = _labels(sources, language), Random(13), []
    for index, (text, gold) in enumerate(_first_rows(sources, split, language, count)):
        others = [label for label in labels if label != gold]
        options = [gold, *random.sample(others, min(OPTIONS - 1, len(others)))]
        random.shuffle(options)
        cases.append(_case(f"{name}-{language}-{index:03}", language, text, gold, options))
    return cases


def massive_spot(sources: Sources) -> list[Case]:
    return [case for lang in SPOT_LANGUAGES for case in sampled(sources, "massive_spot", "validation", lang, 20)]


def massive(sources: Sources) -> list[Case]:
    tests = [path for path in lock()["massive"]["files"] if path.startswith("test/")]
    languages = sorted(path.removeprefix("test/").removesuffix(".json.gz") for path in tests)
    return [case for language in languages for case in sampled(sources, "massive", "test", language, 100)]


def di_wide(sources: Sources) -> list[Case]:
    labels, random, cases = _labels(sources, "en"), Random(13), []
    for index, (text, gold) in enumerate(_first_rows(sources, "validation", "en", 100)):
        options = labels.copy()
        random.shuffle(options)
        cases.append(_case(f"di_wide-en-{index:03}", "en", text, gold, options))
    return cases
