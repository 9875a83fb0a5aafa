"""Finding and reading a case, in a real browser."""

# ruff: noqa: F811

import asyncio

import pytest

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.engine.judge import evaluate
from dgem_matrix.reports.pass_matrix.html import render_html
from dgem_matrix.reports.publish import publish
from dgem_matrix.store.ledger import Prompt
from tests.reports.building import html, receipt, store, store_cases
from tests.support.browser import page  # noqa: F401
from tests.support.chat import chat_server, write_lines
from tests.support.ledgers import ledger
from tests.support.pages import HOSTILE, READABLE, all_text, fits_a_phone, visit  # noqa: F401
from tests.support.runs import Run, row
from tests.support.scripted import scripted
from tests.support.serving import run_directly


def ids(tab, which=".case"):
    return tab.locator(f"{which} .what b").all_inner_texts()


def on_screen(locator):
    return 0 <= locator.bounding_box()["y"] < locator.page.viewport_size["height"]


def test_the_address_holds_the_way_from_a_verdict_to_a_case(tmp_path, visit):
    run = Run(tmp_path / "run", rule="v3").add("items", old="+" * 60 + "-", new="-" * 60 + "+")
    texts = {7: "Crème BRÛLÉE, Straße", 60: "creme brulee strasse"}
    store_cases(run, "items", {f"c{n}": texts.get(n, "other") for n in range(61)})
    tab = visit(html(run))
    assert on_screen(tab.locator(".next"))
    tab.locator(".card").get_by_role("link", name="60 broken").click()
    tab.locator("#search").fill("brû")
    tab.fill("#search", "brûlee STRASSE")
    assert ids(tab) == ["c7"] and "The filters hide 1 case" in tab.inner_text("#hidden")
    tab.click(".case summary")
    tab.get_by_role("link", name="Gates").click()

    tab.reload()
    assert (tab.input_value("#kind"), tab.input_value("#search")) == ("broken", "brûlee STRASSE")
    assert ids(tab, ".case[open]") == ["c7"] and on_screen(tab.locator("#gates"))
    before, now = tab.locator(".question tr").all_inner_texts()[1:]
    assert before.split()[:3] == ["old", "✓", "+"] and now.split() == [
        "new",
        "✗",
        "-",
        "0.80",
        "right",
        "answer",
        "0.10",
    ]
    tab.click("#unfilter")
    assert ids(tab) == ["c7", "c60"] and tab.is_hidden("#hidden")
    for _ in range(4):
        tab.go_back()
    assert tab.input_value("#search") == "" and tab.inner_text("#count").startswith("60 of 61")

    tab.click("#more")
    tab.locator(".case summary").last.click()
    address = tab.url
    tab.goto("about:blank")
    tab.goto(address)
    assert ids(tab, ".case[open]") == ["c9"] and on_screen(tab.locator(".case[open]"))


def test_a_sweep_keeps_its_view_and_its_header_and_shows_the_prompt(visit):
    sweep = ledger({f"c{n}": ("101", "111") for n in range(60)} | {"calm": ("111", "111")})
    sweep.prompt = Prompt(template="Q: {input}", system="Be brief.", fingerprint="1")
    sweep.models[1].prompt = Prompt(template="Only for large: {input}", system=None, fingerprint="2")
    sweep.models[0].parameters = {"temperature": 0}
    tab = visit(render_html(sweep))
    tab.select_option("#class", "fragile")
    tab.click("#more")
    tab.locator(".case").nth(40).locator(".cell").first.click()
    tab.reload()
    assert tab.input_value("#class") == "fragile" and on_screen(tab.locator("[aria-expanded=true]"))
    assert tab.locator(".head").bounding_box()["y"] == 0
    assert tab.locator(".sent dd").all_inner_texts() == [
        "Be brief.",
        "Q: Ask about c40 14 days",
        '{"model":"small","temperature":0}',
    ]
    assert tab.locator(".trial pre").all_inner_texts() == ["said 1 14 days", "said 0 14 days"]
    tab.locator(".case").nth(40).locator(".what").click()
    assert "Only for large: Ask about c40" in tab.inner_text(".sent")
    tab.go_back()
    assert tab.locator(".outputs h3").all_inner_texts() == ["small"]


def test_mistakes_are_counted_in_full_and_readable_and_a_decision_shows_its_request(tmp_path, visit):
    billing, shipping, long = "مشكلة في الفواتير", "استفسار عن الشحن", "a refund that was promised " * 2 + "and is late"
    question = Question("q", "choice", "Which team?", dict.fromkeys((billing, shipping, long)), billing)

    def side(mark, given):
        said = {"expected": billing, "probabilities": None}
        return receipt([row(n, mark, actual=given(n), output=f"**{mark}**\nI think", **said) for n in range(703)])

    run = Run(tmp_path / "run", rule="v3")
    run.add("items", old=side("+", lambda n: billing), new=side("-", lambda n: long if n < 203 else shipping))
    store(run, "items", [Case(f"c{n}", f"{n} " + "界" * 1500, (question,)) for n in range(703)])
    for target in run.header.targets:
        target.protocol, target.system = "openai", f"Sort tickets, {target.name}."
    tab = visit(html(run))
    assert "holds the text of the first" in tab.inner_text("#cap")
    assert tab.locator(".trait .held").all_inner_texts()[1:] == ["500", "203"]

    gold, given = (label.bounding_box() for label in tab.locator(".trait").nth(1).locator("bdi").all())
    assert gold["x"] + gold["width"] < given["x"]
    tab.locator(".trait").last.click()
    tab.locator(".case summary").first.click()
    case = tab.locator(".case[open]")
    assert case.locator("pre").all_inner_texts() == ["**+**\nI think", "**-**\nI think"]
    for part in ("Sort tickets, old.", "Sort tickets, new.", f"B. {shipping}", '"max_tokens":4'):
        assert part in case.locator(".sent").inner_text()
    assert fits_a_phone(tab) and len(long) == 65
    for name in (case.locator(".mistake"), tab.locator(".name").last):
        assert long in name.inner_text() and name.evaluate("node => node.scrollWidth <= node.clientWidth")


@pytest.fixture
def replayed(tmp_path):
    """A log whose replies have grown a line."""
    requests = ({"request": {"messages": [{"role": "user", "content": f"{n}{HOSTILE}"}]}} for n in range(12))
    log = write_lines(requests, tmp_path / "log.jsonl")
    old, new = (
        chat_server(lambda request, more=more: f"It is wide.\nCross it.{more}") for more in ("", f"\n{HOSTILE}")
    )
    with scripted(old) as before, scripted(new) as after:
        run = asyncio.run(run_directly("compare", tmp_path / "run", before.url, after.url, cases=log, trials=2))
    publish(run, *evaluate(run))
    return run.path / "report.html"


def test_the_first_screen_of_a_replay_leads_to_its_pairs(replayed, visit):
    tab = visit(replayed)
    assert "--accept" in tab.inner_text(".card") and tab.locator("#cases, #refusals").count() == 0
    tab.locator(".card").get_by_role("link", name="before and after").click()
    before, after = tab.locator("#faults pre").all()[:2]
    assert on_screen(before) and before.inner_text() == "It is wide.\nCross it."
    assert after.inner_text().startswith(f"It is wide.\nCross it.\n{READABLE}") and after.locator("ins").count()
    assert "request RUN_DIR request-" in all_text(tab) and fits_a_phone(tab)
