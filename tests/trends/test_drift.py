"""A small loss that lasts, over a series of scheduled runs."""

import numpy as np

from dgem_matrix.engine.judge import judge
from dgem_matrix.scoring.change_point import Day
from dgem_matrix.scoring.run import score_run
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Source
from dgem_matrix.store.reference import PINNED
from dgem_matrix.trends.drift import History, Observed, _weigh, follow_drift
from tests.support.runs import Run


def series(losses, seed):
    """What each day's run says, for 150 cases of which 6 are right by chance."""
    rng, history, said = np.random.default_rng(seed), History(), []
    pinned = rng.binomial(6, 0.5, 7).mean()
    for number, loss in enumerate(losses):
        day = Day(rng.binomial(6, 0.5) - pinned - loss, 150, 1, rng.binomial(6, 0.5))
        history.runs.append(Observed(id=str(number), date=str(number), version=None, day=day))
        said.append(_weigh(history, str(number), 7))
    return said


def test_a_lasting_loss_pages_once_and_stays_open():
    for seed in range(10):
        said = series([0] * 30 + [3] * 90, seed)
        (day,) = (number for number, drift in enumerate(said) if drift.is_news)
        assert 30 < day <= 37 and all(drift.loss for drift in said[day:])
        assert abs(int(said[-1].since) - 30) <= 2 and 0.015 < said[-1].loss < 0.025


def test_a_loss_that_is_mended_closes_and_a_later_one_pages_again():
    for seed in range(10):
        said = series([0] * 30 + [40] * 10 + [0] * 30 + [3] * 20 + [0] * 20, seed)
        assert sum(drift.is_news for drift in said) == 2
        assert said[39].loss and said[89].loss
        assert not any(drift.loss for drift in said[40:70] + said[-10:])


def scheduled(tmp_path, day, lost, pinned="first", name=None):
    run = Run(tmp_path / (name or f"{pinned}{day}"), baseline=PINNED, rule="v3")
    run.add("items", new="-" * lost + "+" * (150 - lost), **{PINNED: ["+" * 150] * 3})
    run.directory.manifest.id, run.header.started = f"run{day}", f"2027-01-{day:02}T05:00:00"
    run.header.target("new").health = {"version": "v2" if lost else "v1"}
    scores = score_run(run.directory, run.matrix)
    scores.header.target(PINNED).source = Source(run_ids=[pinned])
    scores.header.drift = follow_drift(scores, Location(str(tmp_path / "drift")))
    return next(gate.finding for gate in judge(scores).gates if gate.name == "drift")


def test_the_gate_names_the_day_and_the_version_and_a_new_reference_starts_again(tmp_path):
    found = [scheduled(tmp_path, day, lost=2 if day > 5 else 0) for day in range(1, 9)]
    assert [one.verdict for one in found] == ["INFO"] * 6 + ["FAIL", "REVIEW"]
    assert found[6].detail == "accuracy is about 1.3 points lower in the runs since 2027-01-06, on version v2"
    assert scheduled(tmp_path, 7, lost=2, name="retry") == found[6]
    assert scheduled(tmp_path, 9, lost=2, pinned="second").detail == "no lasting loss shows in 1 scheduled run"
