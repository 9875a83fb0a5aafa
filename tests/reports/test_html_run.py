"""A run's report.html, in a real browser."""

# ruff: noqa: F811

import random
import re

import pytest

from dgem_matrix.reports.html import cases as html_cases
from dgem_matrix.scoring.run import score_run
from dgem_matrix.store.reference import FILE, Reference
from tests.reports.building import data, html, receipt, store_cases
from tests.support.browser import page  # noqa: F401
from tests.support.command import read_json
from tests.support.pages import HOSTILE, READABLE, all_text, fits_a_phone, visit  # noqa: F401
from tests.support.runs import ACCURACY, Run, answers, row


@pytest.fixture
def demo(command, tmp_path):
    assert command("demo", "--out-dir", "run").code == 0
    return tmp_path / "run"


@pytest.mark.slow
def test_the_demo_leads_from_the_verdict_to_a_broken_case(demo, visit):
    assert "simulated" in visit(demo / "compare" / "report.html").inner_text("header")
    tab, summary = visit(demo / "report.html"), read_json(demo / "summary.json")
    assert "simulated" in tab.inner_text("header")
    card = tab.locator(".card").first
    assert "FAIL regressed" in card.inner_text() and summary["reasons"]["regressed"] in card.inner_text()
    assert card.locator(".next").bounding_box()["y"] < 800
    assert tab.locator("#changes > .plot .mark").count() == len(summary["changes"]["regressed"])

    link = card.get_by_role("link", name="broken")
    broken = int(link.inner_text().split()[0])
    link.click()
    assert tab.inner_text("#count").startswith(f"{broken} of ") and tab.input_value("#kind") == "broken"
    assert set(tab.locator(".case .badge").all_inner_texts()) == {"broken"}
    case = tab.locator(".case").first
    case.locator("summary").click()
    before, now = (case.locator(".question").first.locator("tr").nth(n).inner_text() for n in (1, 2))
    assert re.match(r"baseline\s+✓", before) and re.match(r"regressed\s+✗", now) and "✓" not in now
    assert re.search(r"\d\.\d\d", now) and case.locator("dd").first.inner_text()
    all_text(tab)
    assert fits_a_phone(tab) and str(demo) not in (demo / "report.html").read_text()


def test_filters_search_and_what_cases_share(tmp_path, visit):
    def side(marks):
        return receipt([row(n, mark, subset="th" if n < 40 else "en") for n, mark in enumerate(marks)])

    run = Run(tmp_path / "run", {"items": ACCURACY | {"subsets": "language"}}, rule="v3")
    run.add("items", old=side("+" * 59 + "-"), new=side("-" * 30 + "+" * 10 + "xxe" + "+" * 17))
    store_cases(run, "items", {f"c{n}": {"text": "A Parcel" if n == 41 else "other"} for n in range(60)})
    tab = visit(html(run))

    def shown():
        return int(tab.inner_text("#count").split()[0])

    assert (shown(), tab.locator(".case").count()) == (34, 25)
    tab.click("#more")
    assert tab.locator(".case .badge").all_inner_texts() == ["broken"] * 32 + ["unanswered", "fixed"]
    traits = [" ".join(text.split()) for text in tab.locator(".trait").all_inner_texts()]
    assert traits == ["items 32 of 60", "th 30 of 40", "en 2 of 20", "+ → - 30", "+ → x 2"]
    tab.get_by_role("button", name="+ → x").click()
    assert shown() == 2
    tab.fill("#search", "parcel a")
    assert tab.locator(".case summary b").all_inner_texts() == ["c41"]
    tab.click("#clear")
    tab.select_option("#subset", "en")
    assert shown() == 4
    tab.locator("#subsets").get_by_role("link", name="th").click()
    assert shown() == 30


def test_hostile_text_stays_text(tmp_path, visit):
    def side(mark):
        odd = {"subset": HOSTILE, "expected": f"gold{HOSTILE}", "actual": f"label{HOSTILE}"}
        rows = [row(n, mark, id=f"{n}{HOSTILE}", case=f"{n}{HOSTILE}", **odd) for n in range(30)]
        return receipt([*rows, row(99, "+") if mark == "+" else row(99, "e", error=f"error{HOSTILE}")])

    run = Run(tmp_path / "run", {"items": ACCURACY | {"subsets": HOSTILE}, "lost": ACCURACY}, rule="v3")
    run.add("items", old=side("+"), new=side("-")).add("lost", old="+", new=RuntimeError(f"crash{HOSTILE}"))
    store_cases(run, "items", {f"{n}{HOSTILE}": {HOSTILE: f"input{HOSTILE}"} for n in range(30)}, f"ask{HOSTILE}")
    manifest, name = run.directory.manifest, f"target{HOSTILE}"
    manifest.run_id, run.header.targets[0].name = f"run{HOSTILE}", name
    for step in (*manifest.receipts, *manifest.failures, *run.header.plan):
        step.config = name if step.config == "new" else step.config
    tab = visit(html(run))
    tab.click("#more")
    text = all_text(tab)
    for place in ("run", "target", "gold", "label", "error", "crash", "input", "ask", "29", "items by "):
        assert place + READABLE in text
    tab.locator(".card").get_by_role("link", name="30 broken").click()
    assert tab.inner_text("#count").startswith("30 of 31") and fits_a_phone(tab)


def test_a_frozen_set_gives_away_only_ids(tmp_path, visit):
    run = Run(tmp_path / "run", {"held": ACCURACY | {"frozen": True}}, confirm_required=["T1"])
    secret = {"expected": "secret gold", "actual": "secret answer"}
    run.add("held", old=answers("+++", **secret), new=answers("+-e", error="secret error", **secret))
    store_cases(run, "held", {"c1": "secret input"})
    text = html(run)
    assert "secret" not in text and [one["id"] for one in data(text)["rows"]] == ["c1", "c2"]
    assert "shown by id only" in all_text(visit(text))


def test_golden_outputs_and_runs_with_no_baseline_or_stored_cases(tmp_path, visit):
    failed = {"expected": "pass", "actual": "fail", "confidence": None, "probabilities": None, "output": "30 days"}
    run = Run(tmp_path / "run", baseline=None).add("items", new=receipt([row(0, "-", **failed), row(1, "r")]))
    text = all_text(visit(html(run)))
    for part in ("went wrong", "30 days", "no copy of its inputs", "at most 26 options", "--baseline or --reference"):
        assert part in text


def test_a_pinned_reference_stands_where_a_baseline_would(tmp_path):
    run = Run(tmp_path, baseline=None, rule="v3").add("items", new="+-")
    pinned = Reference(created="", sources=[], suites={"items": {"case_digest": "", "runs": [[row(0), row(1)]] * 2}})
    run.header.reference_sha256 = run.directory.write(FILE, pinned.model_dump_json(by_alias=True).encode())
    text = html(run)
    (detail,) = data(text)["details"]
    marks = {side: [repeat[0] for repeat in repeats] for side, repeats in detail["questions"][0]["answers"]}
    assert marks == {"the reference": ["1", "1"], "new": ["0"]} and "new against the reference" in text


@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("+++", RuntimeError("boom"), "--resume"),
        (None, None, "--resume"),
        ("+++", "eee", "Mend the cause"),
        ("eee", "+++", "Mend the baseline"),
        ("+" * 40, "-" * 40, "Hold the change back"),
        ("+++", "+++", "Nothing in this tier"),
    ],
)
@pytest.mark.parametrize("rule", ["v2", "v3"])
def test_the_next_step_follows_the_cause(tmp_path, rule, old, new, step):
    assert step in html(Run(tmp_path, rule=rule).add("items", old=old, new=new))


def test_long_cases_are_cut_to_size_and_the_page_says_so(tmp_path):
    run = Run(tmp_path).add("items", old="+" * 900, new="-" * 900)
    store_cases(run, "items", {f"c{n}": f"{n:03}" + "界" * 4997 for n in range(900)})
    text = html(run)
    held = len(data(text)["details"])
    assert len(text.encode()) < 5_000_000 and 300 < held < 900 == len(data(text)["rows"])
    assert f"the first {held}." in text and "(3,000 more characters)" in text


def test_only_so_many_cases_are_detailed(tmp_path, monkeypatch):
    monkeypatch.setattr(html_cases, "MOST_DETAILED", 2)
    text = html(Run(tmp_path).add("items", old="+++", new="---"))
    assert len(data(text)["details"]) == 2 and "lists 3 of 3 cases" in text


def test_the_held_out_diagram_has_the_summary_s_calibration_error(tmp_path):
    draw, rows = random.Random(0), []
    for n in range(300):
        mark, top = draw.choice("+++-"), draw.uniform(0.5, 1)
        shares = {label: top if label == mark else (1 - top) / 2 for label in "+-x"}
        rows.append(row(n, mark, confidence=top, probabilities=shares))
    run = Run(tmp_path, baseline=None).add("items", new=[receipt([*rows, row(300, "e")]), "+-"])
    suite = score_run(run.directory, run.matrix).suites["items", "new"]
    error = sum(one.share * abs(one.acc - one.conf) for one in suite.heldout.bins if one.count)
    assert error == pytest.approx(suite.heldout.ece_heldout) != suite.heldout.ece_raw


def test_latency_option_order_and_competitors_have_their_sections(tmp_path, visit):
    orders = {"kind": "systemone", "permutes": ["none", "random"]}
    run = Run(tmp_path / "run", {"items": ACCURACY, "order": orders, "latency": {"kind": "latency"}})
    run.header.targets.append(run.header.targets[0].model_copy(update={"name": "rival", "role": "competitor"}))
    cell = {"n": 3, "ok": 3, "wall_p50": 80, "wall_p90": 900, "samples_ms": [70, 80, 900]}
    times = {"kind": "latency", "modes": {"q1": cell}}
    run.add("items", old="++", new="++", rival="+-").add("latency", old=times, new=times)
    run.add("order", "none", old="++", new="++").add("order", "random", old="++", new="+-")
    tab = visit(html(run))
    all_text(tab)
    assert tab.locator("#latency .sample").count() == 6 and "new 80 · old 80" in tab.inner_text("#latency")
    assert "new 50.0 · old 0.0" in tab.inner_text("#order") and "rival" in tab.inner_text("#competitors")
    assert tab.locator("#accuracy table, #calibration table, #order table, #latency table").count() == 5
    assert all(tab.locator(link.get_attribute("href")).count() for link in tab.locator("nav a").all())
