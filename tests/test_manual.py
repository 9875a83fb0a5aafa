"""The manual's commands run on simulated servers, and print what it shows."""

import re
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from dgem_matrix.cli.main import make_parser
from dgem_matrix.definition.model import Thresholds
from dgem_matrix.standin.chat.server import ChatStandIn
from dgem_matrix.standin.hosting import hosted
from tests.support.manual import commands_page
from tests.support.serving import chat_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These download, never end, need a Prefect server or take minutes. They are only parsed, and have their own tests.
ONLY_PARSED = ("fetch", "serve", "stand-in", "deploy", "target", "run")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(page):
    """The commands of each block, and the lines of output that follow it."""
    for (language, script), (following, shown) in pairwise([*blocks(page), ("", "")]):
        found = (re.match(r"dgem-matrix (.*)", line) for line in script.replace("\\\n", "").splitlines())
        if language == "sh" and (commands := [shlex.split(match[1], comments=True) for match in found if match]):
            yield commands, shown.splitlines() if following == "text" else []


@pytest.fixture
def stage(command, monkeypatch):
    """The files and servers that the pages speak of. Returns what turns a page's word into one that runs here."""
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(sys, "path", list(sys.path))
    with hosted(ChatStandIn(chat_settings())) as old, hosted(ChatStandIn(chat_settings("call-as-text"))) as new:
        monkeypatch.setenv("OLD_URL", old.url)
        monkeypatch.setenv("NEW_URL", new.url)
        yield lambda word: {"http://127.0.0.1:8001": old.url, "http://127.0.0.1:8002": new.url}.get(word, word)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: str(page.relative_to(ROOT))
)
@pytest.mark.slow
@pytest.mark.sampled
def test_a_page_s_commands_print_what_it_shows(page, stage, command):
    for commands, shown in examples(page):
        said = ""
        for words in commands:
            assert make_parser(words).parse_args(words).execute
            if words[0] not in ONLY_PARSED and "RUN_DIR" not in words:
                result = command(*map(stage, words))
                assert result.code == ("FAIL. " in result.err), (words, result.err)
                said += result.out + result.err
        assert [line for line in shown if line not in said] == [], said


def test_the_python_page_runs(stage, capsys):
    ((_, code),) = blocks(ROOT / "docs/python.md")
    exec(code, {})
    assert "{'new': 'PASS'}" in capsys.readouterr().out


def test_the_page_of_commands_is_current():
    assert (ROOT / "docs/commands.md").read_text() == commands_page(), "run `make docs`"


def test_every_threshold_is_in_the_manual():
    page = (ROOT / "docs/matrices.md").read_text()
    assert [name for name in Thresholds.model_fields if f"`{name}`" not in page] == []


def test_only_dgem_s_own_pages_use_its_words():
    pages = (page for page in PAGES if page.name != "dgem.md" and page.parent.name != "examples")
    assert [page.name for page in pages if re.search(r"noul|systemone", page.read_text())] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())
    ):
        file = page.parent / path if path else page
        assert file.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
