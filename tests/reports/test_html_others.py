"""The pages of a sweep and of trends, and the axes that all charts share."""

# ruff: noqa: F811

import json
from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.reports.html.charts import linear_axis, log_axis
from dgem_matrix.reports.pass_matrix.html import render_html
from dgem_matrix.store.location import Location
from dgem_matrix.trends.build import refresh
from dgem_matrix.trends.html import MOST_COLUMNS, as_html
from dgem_matrix.trends.model import Key, Run, SuitePoint, Trends
from tests.support.browser import page  # noqa: F401
from tests.support.ledgers import ledger
from tests.support.pages import HOSTILE, READABLE, all_text, fits_a_phone, visit  # noqa: F401


def test_a_sweep_shows_disagreements_first_and_opens_a_cell(visit):
    cases = {"calm": ("111", "111"), "lost": ("1E1", "111"), "hard": ("000", "000"), "odd": ("101", "111")}
    tab = visit(render_html(ledger(cases)))
    assert tab.locator(".case b").all_inner_texts() == ["odd", "hard", "lost", "calm"]
    odd = tab.locator(".case").first
    assert odd.locator(".cell").all_inner_texts() == ["✓✗✓", "✓✓✓"]
    odd.locator(".cell").first.click()
    passed, failed = (" ".join(text.split()) for text in odd.locator(".trial").all_inner_texts())
    assert passed.startswith("✓ Trial 1, 3") and failed == "✗ Trial 2 said 0 14 days ✗ must_include 14 days missing"
    odd.locator(".what").click()
    assert odd.locator("h3").all_inner_texts() == ["small", "large"]
    tab.select_option("#class", "blocked")
    assert tab.locator(".case b").all_inner_texts() == ["hard"]
    tab.click("#clear")
    tab.fill("#search", "status 500")
    assert tab.locator(".case b").all_inner_texts() == ["lost"]


def test_hostile_text_stays_text_in_a_sweep(visit):
    tab = visit(render_html(ledger({f"id{HOSTILE}": ("0E", "11")}, (f"model{HOSTILE}", "b"), HOSTILE)))
    tab.click("button.what")
    text = all_text(tab)
    assert all(place + READABLE in text for place in ("id", "model", "said 0 ", "status 500 ", "must_include "))
    assert fits_a_phone(tab)


def test_a_large_sweep_is_cut_to_size(visit):
    cases = {f"c{n}": ("1", "1") for n in range(9_999)} | {"last": ("1", "0")}
    text = render_html(ledger(cases, text="long " * 40))
    tab = visit(text)
    assert len(text.encode()) < 5_000_000 and "lists 10,000 of 10,000" in tab.inner_text("#cap")
    assert tab.locator(".case b").first.inner_text() == "last" and tab.locator(".case").count() == 25
    tab.fill("#search", "c9998")
    tab.click("button.what")
    assert "ledger.json" in tab.inner_text(".body")


def trends_of(folder, *runs, target="prod", suite="items"):
    """A run is its version, verdict, accuracy and gate detail, then perhaps further keys of its summary."""
    for day, (version, verdict, accuracy, detail, *more) in enumerate(runs, 1):
        summary = {
            "run_id": f"run{version}",
            "tier": "T0",
            "finished": f"2027-01-{day:02}",
            "targets": [{"name": target, "health": {"version": version}}],
            "overall": {target: verdict},
            "gates": [{"gate": suite, "target": target, "verdict": verdict, "detail": detail}],
            "suites": {suite: {target: {"accuracy": accuracy, "runs": []}}},
        }
        (Location(folder) / "runs" / str(day) / "summary.json").write(json.dumps(summary | dict(*more)).encode())
    return refresh(Location(folder / "runs"), Location(folder))


def test_trends_mark_the_band_new_versions_and_verdicts(tmp_path, visit):
    ranged = "acc 0.850; reference 0.840–0.880 (image)"
    pinned = {"changes": {"prod": {"items": {"against": "the reference", "change_in_accuracy": -0.1}}}}
    runs = [("a", "PASS", 0.85, ranged), (None, "PASS", 0.86, ranged), ("a", "REVIEW", 0.83, ranged)]
    trends = trends_of(tmp_path, *runs, ("b", "FAIL", 0.75, "Worse", pinned), ("b", "PASS", 1e308, ""))
    (points,) = trends.series.values()
    assert [point.reference for point in points] == [(0.84, 0.88)] * 3 + [(0.85, 0.85), None]
    tab = visit(tmp_path / "trends.html")
    chart = tab.locator("#suites figure")
    assert (chart.locator(".band").count(), chart.locator(".version").count()) == (2, 1)
    assert chart.locator(".sign").all_text_contents() == ["!", "✗"]
    assert tab.locator("#versions td").all_inner_texts() == ["2027-01-04", "prod", "a → b", "✗ FAIL", "runb"]
    assert tab.text_content(".card .history") == "✓✓!✗✓"


def test_hostile_text_stays_text_in_trends(tmp_path, visit):
    runs = ("a", "PASS", 0.9, ""), (HOSTILE, "FAIL", 0.5, f"error{HOSTILE}")
    trends_of(tmp_path, *runs, target=f"target{HOSTILE}", suite=f"suite{HOSTILE}")
    tab = visit(tmp_path / "trends.html")
    text = all_text(tab)
    assert all(place + READABLE in text for place in ("target", "suite", "error", "run", "a → "))
    assert fits_a_phone(tab)


def test_one_failure_in_ten_thousand_runs_still_shows_on_a_small_page():
    trends, points = Trends("now", "runs"), []
    for n in range(10_000):
        day, verdict = str(date(2000, 1, 1) + timedelta(n)), "FAIL" if n == 4321 else "PASS"
        run = Run(f"r{n}", "T0", day, "v1", {f"t{n}": verdict}, {}, {"prod": str(n)}, None, False, str(n))
        trends.runs.append(run)
        points.append(SuitePoint(run, verdict, 0.8 + n % 7 / 100, None, None, None, None, None, 1, None))
    trends.series[Key("T0", "items", "prod")] = points
    text = as_html(trends)
    assert len(text) < 100_000 and text.count('class="sign FAIL"') == 1 and text.count('"hover"') == MOST_COLUMNS
    assert "shows 60 of 10,000" in text and "shows 20 of 9,999" in text


@given(st.lists(st.floats(-100, 100), min_size=1), st.lists(st.floats(1, 1e7), min_size=1))
def test_an_axis_encloses_its_values(points, times):
    for axis, values in ((linear_axis(points), points), (log_axis(times), times)):
        assert axis.ticks[0] - 1e-6 <= min(values) and max(values) <= axis.ticks[-1] + 1e-6
        assert (axis.at(axis.ticks[0]), axis.at(axis.ticks[-1])) == (0, 100)
    assert len(linear_axis(points).ticks) <= 8
