"""The reference that a deployment makes from its first runs."""

import asyncio
from contextlib import aclosing

import pytest

from dgem_matrix.engine.judge import evaluate
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.events import Events
from dgem_matrix.flows.own_reference import RUNS, own_reference
from dgem_matrix.reports.publish import summary_of
from dgem_matrix.store.location import Location
from dgem_matrix.store.reference import read_reference
from tests.support.scripted import own_matrix, says_yes, scripted


async def ask(plan):
    with open_run(plan) as directory:
        async with aclosing(Session(plan, directory, Events("direct"))) as session:
            for step in plan.steps:
                await session.run_step(step, last_attempt=True)
            await session.finish()
    return directory


@pytest.fixture
def prod(tmp_path):
    with scripted(says_yes) as target:

        def plan(cases=40, names=("prod",), **flags):
            matrix = own_matrix(tmp_path, cases, runs=1, suites=["items"])
            settings = RunSettings.from_flags({"matrix": matrix, "tier": "T1"} | flags)
            return make_plan(settings, [parse_target(f"{name}={target.url}") for name in names])

        target.plan = plan
        yield target


def test_it_judges_from_the_second_run_and_grows_by_sound_runs_up_to_seven(prod, tmp_path):
    own, verdicts = own_reference(prod.plan(), Location(tmp_path)), []
    for day in range(RUNS + 2):
        prod.script = (
            (lambda request: (200, {"answers": {"q": {"type": "noul", "noul": 0.1}}})) if day == 2 else says_yes
        )
        run = Location(tmp_path / str(day))
        directory = asyncio.run(ask(prod.plan(out_dir=run, run_id=str(day), reference=own.judge_of(run))))
        own.grow(run, summary := summary_of(*evaluate(directory)))
        verdicts.append(summary.overall["prod"])
    assert verdicts == ["REVIEW", "PASS", "FAIL", *["PASS"] * 6]
    reference = read_reference(str(own.file))
    assert reference.source.run_ids == list("0134567") and len(reference.suites["items"].runs) == RUNS
    assert own.judge_of(Location(tmp_path / "0")) is None
    assert read_reference(own.judge_of(Location(tmp_path / "1"))).source.run_ids == ["0"]


def test_other_cases_begin_another_and_a_baseline_needs_none(prod, tmp_path):
    output = Location(tmp_path)
    assert own_reference(prod.plan(), output) != own_reference(prod.plan(cases=41), output)
    assert own_reference(prod.plan(names=("old", "new"), baseline="old"), output) is None


def test_a_resume_that_asks_nothing_keeps_the_run_s_place_in_time(prod, tmp_path, monkeypatch):
    finished = asyncio.run(ask(prod.plan(out_dir=tmp_path / "run"))).manifest.header.finished
    monkeypatch.setattr("dgem_matrix.engine.session.now", lambda: "2099-01-01T00:00:00+00:00")
    assert asyncio.run(ask(prod.plan(out_dir=tmp_path / "run", resume=True))).manifest.header.finished == finished
