"""What an alert says, when a recovery follows, and what a retry finds."""

import re
from pathlib import Path

import pytest
import yaml

from dgem_matrix.flows.incidents import incidents_of
from dgem_matrix.reports.alert import chat_text, failure
from dgem_matrix.reports.case_table import WorstCase
from dgem_matrix.store.location import Location
from dgem_matrix.store.summary import GateBlock, Summary
from tests.support.runs import ACCURACY, Run, answers

HOSTILE = "<!channel> @here [x](http://e.com) `a` {{key}} *b*"


def regression(folder, **suite):
    broken = answers("-" * 20 + "+" * 20)
    for row in broken["cases"][:20]:
        row["actual"] = HOSTILE
    run = Run(folder, {"items": ACCURACY | suite}, rule="v3", confirm_required=["T1"])
    return run.add("items", old=["+" * 40] * 2, new=[broken] * 2).publish()


def test_an_alert_and_the_markdown_files_list_the_worst_cases_as_text(tmp_path):
    published = regression(tmp_path)
    alert = failure(published.summary, published.worst)
    assert [(one["before"], one["after"]) for one in alert["cases"]] == [("+", HOSTILE)] * 3
    assert alert["reason"] == f"new: {published.summary.reasons['new']}"
    assert '• c0 (items): before "+", now "‹!channel› ＠here' in alert["text"]
    assert not re.search(r"[<>@\[`*]|{{|://|e\.com", alert["text"])
    for name in ("report.md", "comment.md"):
        assert r"| c0 (items, new) | broken | + | + | \<!channel> \@here \[x\]" in (tmp_path / name).read_text()


def test_a_frozen_suite_is_listed_by_id_only(tmp_path):
    published = regression(tmp_path, frozen=True)
    texts = [(tmp_path / name).read_text() for name in ("report.md", "comment.md")]
    for text in (*texts, str(failure(published.summary, published.worst))):
        assert "c0 (items" in text and "channel" not in text


def test_long_replies_are_quoted_from_where_they_part(tmp_path):
    reply = "word " * 30
    case = WorstCase("new", "items", "c 1", "broken", before=f"{reply}end", after=f"{reply}leak")
    text = failure(regression(tmp_path).summary, [case], "http://reports/report.html")["text"]
    assert 'word end", now "…word' in text and 'word leak"' in text
    assert text.endswith("http://reports/report.html#cases?case=new%2Fitems%2Fc+1")


def test_plain_words_reach_a_chat_unchanged():
    plain = "builtin_spot lost 4.5 points (HTTP 503: 12), 95% sure."
    assert chat_text(f"{plain}\n", 100) == plain


def ended(tier="T0", scheduled=True, down=False, **verdicts):
    gates = [{"gate": gate, "target": "prod", "verdict": verdict} for gate, verdict in verdicts.items()]
    fields = {"tier": tier, "gates": gates, "unreachable": {"prod": "refused"} if down else {}}
    return fields, scheduled


WELL, BAD, DOWN = ended(items="PASS"), ended(items="FAIL"), ended(down=True, items="FAIL")
DRIFTED, DRIFTING = ended(items="PASS", drift="FAIL"), ended(items="PASS", drift="REVIEW")


@pytest.mark.parametrize(
    ("runs", "recoveries"),
    [
        ([WELL, BAD, BAD, WELL, WELL], [3]),
        ([BAD, ended(items="REVIEW"), WELL], [2]),
        ([BAD, ended("T1", items="PASS"), WELL], [2]),
        ([DOWN, ended("T1", down=True, items="FAIL"), WELL, ended("T1", items="PASS")], [2]),
        ([DOWN, BAD, ended("T1", items="PASS")], []),
        ([DOWN, DRIFTING], []),
        ([DRIFTED, DRIFTING, DOWN, ended(scheduled=False, items="PASS"), ended(items="PASS", drift="PASS")], [4]),
    ],
)
def test_a_recovery_is_told_once_and_only_when_shown(tmp_path, runs, recoveries):
    told = []
    for day, (fields, scheduled) in enumerate(runs):
        gates = [GateBlock(**gate) for gate in fields["gates"]]
        summary = Summary.model_construct(**fields | {"gates": gates, "run_id": str(day), "started": str(day)})
        incidents = incidents_of(Location(tmp_path), summary, "prod", scheduled)
        incidents.save()
        told += [day] * bool(incidents.closed)
    assert told == recoveries


def test_a_retry_finds_the_verdict_of_a_finished_run_but_not_of_a_broken_one(tmp_path):
    from prefect.states import Failed

    from dgem_matrix.flows.ending import earlier_ending, keep_ending

    run = Location(tmp_path)
    keep_ending(run, Failed(name="Broken"))
    assert earlier_ending(run) is None
    keep_ending(run, Failed(name="Regressed", message="prod: FAIL"))
    again = earlier_ending(run)
    assert again.is_failed() and again.name == "Regressed" and again.message.endswith("again. prod: FAIL")


def test_the_example_workflow_queues_pull_requests():
    workflow = yaml.safe_load((Path(__file__).parents[2] / "examples/github/model-gate.yml").read_text())
    assert workflow["jobs"]["t1"]["concurrency"] == {"group": "model-gate", "queue": "max"}
