"""What a report says first, when the verdict is no plain loss of accuracy."""

import re
import shlex
from html import unescape

import pytest

from dgem_matrix.cli.run import _ways_to_accept
from dgem_matrix.engine.judge import evaluate
from dgem_matrix.reports.html import plots
from tests.reports.building import html, receipt
from tests.support.pages import visible_text
from tests.support.runs import ACCURACY, Run, row


def words(run):
    return " ".join(unescape(visible_text(html(run))).split())


def test_refusing_half_is_said_first_and_no_chart_favours_it(tmp_path):
    def side(marks):
        return receipt([row(n, mark, subset="all") for n, mark in enumerate(marks)])

    run = Run(tmp_path, {"items": ACCURACY | {"subsets": "language"}}, rule="v3")
    run.add("items", old=side("+" * 95 + "-" * 5), new=side("+" * 50 + "r" * 50))
    assert run.summary()["reasons"]["new"].startswith(
        'It answered only 50% of what it was asked, and old 100%: the rest was refused ("at most 26 options").'
    )
    scores, judgement = evaluate(run.directory)
    for (plot,) in (plots.accuracy(scores, judgement), plots.subsets(scores, "items")):
        assert [mark.value for mark in plot.rows[0].marks] == [50, 95] and "counts as wrong" in plot.caption
    (forest,) = plots.forests(scores, judgement, ["new"])
    assert [line.marks[0].value for line in forest.rows] == [-50, -50]


@pytest.mark.parametrize("down", [OSError("HTTP 503: boom"), "e" * 30])
@pytest.mark.parametrize(("side", "step"), [("new", "Mend the cause"), ("old", "Mend the baseline")])
def test_a_side_that_is_down_is_not_compared(tmp_path, offline_command, side, step, down):
    run = Run(tmp_path / "run", rule="v3").add("items", **{"old": "+-" * 15, "new": "+-" * 15} | {side: down})
    text, reason = words(run), run.summary()["reasons"]["new"]
    assert reason.startswith("Not compared: ") and "boom" in reason
    assert re.search(r"Not compared Target Gates Error .*boom", text) and f"Next: {step}" in text
    assert "Cases that" not in text and "--baseline" not in text and text.count("Mend") == 1
    assert offline_command("diff", run.directory.path).out.startswith("Not compared: ")


@pytest.mark.parametrize(
    ("rule", "new", "opening", "step"),
    [
        ("v3", "+" * 80 + "x" * 20, "No loss of accuracy beyond chance, but about 20% of", "Read the answers"),
        ("v3", "+" * 100, "Better than old: +20.0 points", "Nothing was lost"),
        ("v2", "+" * 100, "items: acc 1.000 vs 0.800", "Nothing was lost"),
    ],
)
def test_other_answers_and_a_gain_come_with_the_command_that_accepts_them(
    tmp_path, offline_command, rule, new, opening, step
):
    run = Run(tmp_path / "run", rule=rule).add("items", old=["+" * 80 + "-" * 20] * 2, new=[new] * 2)
    run.header.finished, run.header.case_digests = "2027-01-01", {"items": "0"}
    text = words(run)
    assert f"new {opening}" in text and f"Next: {step}" in text
    command = re.search(r"dgem-matrix (reference .*?\.json)", text)[1].replace("RUN_DIR", str(run.directory.path))
    assert offline_command(*shlex.split(command)).code == 0

    run.header.left_out = ["latency"]
    assert "--accept" not in (partial := words(run)) and "Only a whole run can be accepted" in partial


def test_the_terminal_offers_to_accept_other_answers(tmp_path):
    run = Run(tmp_path, rule="v3").add("items", old=["+" * 80 + "-" * 20] * 2, new=["+" * 80 + "x" * 20] * 2)
    (line,) = _ways_to_accept(run.publish().summary, "my run")
    assert "dgem-matrix reference 'my run' --target new --accept" in line
    run.header.quick = True
    assert list(_ways_to_accept(run.publish().summary, "my run")) == []


def test_a_pass_calls_its_changed_cases_noise_and_a_note_comes_first(tmp_path):
    run = Run(tmp_path, rule="v3").add("items", old="+" * 199 + "-", new="-" + "+" * 199)
    run.directory.manifest.notes = "On simulated servers."
    text = words(run)
    assert re.search(r"On simulated servers\. ✓ PASS new .* 1 fixed These changes are within noise", text)
    assert "Refusals" not in text and "--accept" not in text and "(s)" not in text
