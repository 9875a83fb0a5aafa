"""Right answers worked out again from the text that a model sees, with none of the generators' logic."""

import re
from datetime import datetime

import numpy as np
import pytest

from dgem_matrix.cases.builtin import grounding, languages, multi, ratings, rules
from dgem_matrix.cases.builtin.registry import BUILDERS

DATE_FORMATS = {r"\d{4}-\d\d-\d\d": "%Y-%m-%d", r"\d+ [A-Z]\w+ \d{4}": "%d %B %Y", r"[A-Z]\w+ \d+, \d{4}": "%B %d, %Y"}
ASKS_FOR_A_BREACH = re.compile(
    r"late|run out|miss|out of time|after the period|expired|no longer|overdue|broken|too |fail|behind|break|unmet"
    r"|pay for|need a review"
)


def cases_of(family, subset=None):
    """The everyday cases and the held-out ones."""
    name = family.__name__.rpartition(".")[2]
    cases = BUILDERS[f"builtin_{name}"]() + BUILDERS[f"heldout_{name}"]()
    chosen = [case for case in cases if subset in (None, case.subset)]
    assert chosen
    return chosen


def dates(text):
    found = [
        (match.start(), datetime.strptime(match[0], style).date())
        for pattern, style in DATE_FORMATS.items()
        for match in re.finditer(pattern, text)
    ]
    return [day for _, day in sorted(found)]


def numbers(text):
    return [int(digits) for digits in re.findall(r"\d+", text)]


def assert_verdict(case, holds):
    (question,) = case.questions
    assert (question.expected == "yes") == (holds != bool(ASKS_FOR_A_BREACH.search(question.instructions))), case


def test_windows():
    overshoots = set()
    for case in cases_of(rules, "window"):
        _, start, end = dates(case.state["facts"])
        overshoot = (end - start).days - numbers(case.state["policy"])[0]
        assert_verdict(case, overshoot <= 0)
        overshoots.add(overshoot)
    assert {-1, 0, 1, 2} <= overshoots


def test_working_days():
    for case in cases_of(rules, "working_days"):
        start, end = dates(case.state["facts"])
        assert re.findall(r"\w+day", case.state["facts"]) == [f"{start:%A}", f"{end:%A}"]
        assert_verdict(case, bool(np.busday_count(start, end) <= numbers(case.state["policy"])[0]))


def test_thresholds():
    for case in cases_of(rules, "threshold"):
        policy, amounts = case.state["policy"], numbers(" ".join(case.state["items"]))
        total, (limit,) = sum(amounts), numbers(policy)
        readings = {
            "at least|or more|no fewer": total >= limit,
            "at most|or less|no more": total <= limit,
            "more than|over": total > limit,
            "less than|under|below": total < limit,
        }
        assert min(amounts) > 0
        assert_verdict(case, next(holds for words, holds in readings.items() if re.search(words, policy)))


def test_date_order():
    ranks = {"second": 1, "just before": 2, "first|without": 0, "longest|last|recently": 3}
    for case in cases_of(rules, "date_order"):
        (question,), notes = case.questions, case.state["notes"]
        in_order = sorted(question.labels, key=lambda thing: dates(notes.partition(f"The {thing} ")[2])[0])
        rank = next(rank for words, rank in ranks.items() if re.search(words, question.instructions))
        assert question.expected == in_order[rank], case


def test_bands():
    current = r"(?:down for|show|invoice is|new one|counted|found|collected|earned) (\d+)"
    for case in cases_of(ratings, "bands"):
        (question,), value = case.questions, int(re.search(current, case.state["report"])[1])
        tops = [numbers(level)[-1] for level in question.criteria[:-1]]
        assert [numbers(level)[0] - 1 for level in question.criteria[1:]] == tops
        assert int(question.expected) == sum(value > top for top in tops), case


@pytest.mark.parametrize(
    ("measure", "more", "less"),
    [
        ("founded|set up|started trading", "younger|newer", "older|longer-established"),
        ("people", "more employees|bigger", "fewer employees|smaller"),
        (r"\$", "dearer|more expensive", "cheaper|less expensive"),
        ("airport", "farther", "closer"),
        ("grams", "heavier", "lighter"),
        ("hours", "outlasts", "sooner"),
    ],
)
def test_comparisons(measure, more, less):
    cases = [case for case in cases_of(grounding, "comparison") if re.search(f"{more}|{less}", case.state["claim"])]
    assert cases
    for case in cases:
        claim = case.state["claim"]
        sentences = [part for part in case.state["document"].split(". ") if re.search(measure, part)]
        subject = re.match(r"(?:The )?(\w+)", claim)[1]
        own, other = (numbers(part)[-1] for part in sorted(sentences, key=lambda part: subject not in part))
        assert (case.questions[0].expected == "yes") == ((own > other) == bool(re.search(more, claim))), case


def test_records():
    for case in cases_of(multi):
        expected = {question.id: question.expected for question in case.questions}
        assert (expected["overdue"] == "yes") == (dates(case.state["today"]) > dates(case.state["reply_due"]))
        if "effort" in expected:
            contacts = sum(case.state["earlier_contacts"].values())
            assert int(expected["effort"]) == (contacts >= 2) + (contacts >= 5)


def test_limits_in_five_languages():
    # Each text gives the lower bound and then the order's total, or the weight and then the upper bound.
    cases = [case for case in cases_of(languages) if case.questions[0].type == "noul"]
    assert {case.subset for case in cases} == {"ru", "th", "hi", "ja", "es"}
    for case in cases:
        first, second = numbers(case.state["text"])
        assert (case.questions[0].expected == "yes") == (first <= second), case
