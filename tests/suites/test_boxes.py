"""Bounding boxes, from rows to figures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.boxes import iou, summarise
from dgem_matrix.dgem.cases.bbox import bbox
from dgem_matrix.errors import InputError
from dgem_matrix.response import Failure, Response

SAMPLES = Path(__file__).parents[1] / "samples"
OFF_GRID, ON_GRID, TWO, ABSENT = CASES = bbox(Sources(SAMPLES))


def gold(case, **changes):
    answers = {question.id: question.expected for question in case.questions} | changes
    return Response({id: answer for id, answer in answers.items() if answer})


def test_the_gold_is_the_nearest_option():
    assert list(gold(OFF_GRID).answers.values()) == ["yes", "10", "20", "40", "65"]
    assert list(gold(TWO).answers.values())[:5] == ["secondary_cancel_button", "70", "00", "80", "40"]
    assert gold(ABSENT).answers == {"object_present": "no"}
    assert [len(case.questions[1].labels) for case in CASES] == [21, 21, 10, 21]


def test_a_bad_box_is_refused_with_its_line(tmp_path):
    listing = shutil.copytree(SAMPLES / "dgem", tmp_path / "dgem") / "benchmarks/bbox_suite.jsonl"
    listing.write_text(listing.read_text().replace("[40.0,", "[400.0,"))
    with pytest.raises(InputError, match=r"bbox_suite.jsonl:2: .*in percent"):
        bbox(Sources(tmp_path))


@given(st.lists(st.integers(0, 12), min_size=4, max_size=4))
def test_iou_is_the_share_of_common_pixels(box):
    answered, true = np.zeros((2, 12, 12), bool)
    answered[box[0] : box[2], box[1] : box[3]] = true[2:9, 3:7] = True
    assert iou(box, (2, 3, 9, 7)) == pytest.approx((answered & true).sum() / (answered | true).sum())


def test_the_expected_box_lies_between_the_options():
    shares = {"ymin": {"10": 0.6, "15": 0.4}, "xmin": {"20": 0.6, "25": 0.4}}
    shares |= {"ymax": {"35": 0.4, "40": 0.6}, "xmax": {"60": 0.2, "65": 0.8}}
    summary = summarise([OFF_GRID], [gold(OFF_GRID, **shares)])
    assert summary["mean_expectation_iou"] == pytest.approx(1)
    assert summary["mean_argmax_iou"] == pytest.approx(26 * 42 / (30 * 45))


@pytest.mark.parametrize(
    "reading",
    [
        Response(failure=Failure("error", "", 500)),
        gold(ON_GRID, object_present={"yes": 0.4, "no": 0.6}),
        gold(ON_GRID, xmax=None),
        gold(ON_GRID, ymin="60", ymax="40", xmin="90", xmax="10"),
    ],
)
def test_no_box_scores_zero_and_still_counts(reading):
    summary = summarise([ON_GRID, ON_GRID, ABSENT], [gold(ON_GRID), reading, gold(ABSENT)])
    assert (summary["mean_expectation_iou"], summary["acc_at_50_expectation_pct"]) == (0.5, 50)


def test_half_an_overlap_passes_at_50_only():
    summary = summarise([ON_GRID], [gold(ON_GRID, ymax="50")])
    assert (summary["acc_at_50_argmax_pct"], summary["acc_at_75_argmax_pct"]) == (100, 0)


def test_two_objects_are_matched_either_way_round():
    straight = gold(TWO)
    swapped = Response({id.translate(str.maketrans("12", "21")): a for id, a in straight.answers.items()})
    by_hand = (9 * 32 / (14 * 32 + 10 * 40 - 9 * 32) + 9 * 36 / (14 * 36 + 10 * 40 - 9 * 36)) / 2
    for reading in (straight, swapped):
        assert summarise([TWO], [reading])["mean_expectation_iou"] == pytest.approx(by_hand)


def test_without_a_target_there_is_no_figure():
    assert summarise([ABSENT], [gold(ABSENT)])["mean_expectation_iou"] is None
