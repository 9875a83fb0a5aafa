"""The manual's commands run, with loopback servers for its addresses and a small matrix for the published ones."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from dgem_matrix.cli.main import make_parser
from tests.support.bucket import BUCKET
from tests.support.scripted import HEALTHY, chat_reply, own_matrix, says_yes, scripted

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These download, never end, or need a whole Prefect server. Here they are parsed; their own tests run them.
ONLY_PARSED = ("fetch", "serve", "stand-in", "deploy", "target")
RECORDED = [
    "RUN_DIR",
    "gs://my-bucket/matrix",
    *(f"benchmarks/runs/2027{run}" for run in ("0104-t1", "0111-t1", "0104-t2")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    found = (re.match(r"(?:\w+=\S+ )?dgem-matrix ([^|]*)", line) for line in lines)
    return [shlex.split(re.sub(r"\s#\s.*", "", match[1])) for match in found if match]


def any_model(request):
    if request.method == "GET":
        return 200, HEALTHY
    if "/chat/" in request.path:
        return 200, chat_reply("A")
    if "q" in (questions := request.json["questions"]):
        return says_yes(request)
    first = {id: next(iter(one.get("criteria") or ["yes"])) for id, one in questions.items()}
    return 200, {"answers": {id: {"choice": label, "label": label, "noul": 0.9} for id, label in first.items()}}


@pytest.fixture
def stage(command, bucket, tmp_path, monkeypatch):
    """The files and servers that the pages speak of. Returns what turns a page's word into one that runs here."""
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/tickets/tickets.csv", ".")
    small = own_matrix(tmp_path)
    Path("items.jsonl").write_text(Path("items.jsonl").read_text().replace('"c17"', '"t-17"'))
    suites = {"tickets": json.loads(small.read_text())["suites"]["items"]}
    tiers = {tier: ["tickets"] for tier in ("T0", "T1")}
    small.write_text(json.dumps({"version": "small", "tiers": tiers, "suites": suites}))
    monkeypatch.setenv("EXAMPLE_KEY", "a-key-for-the-example")
    with scripted(any_model) as server:
        monkeypatch.setenv("OLD_URL", server.url)
        monkeypatch.setenv("NEW_URL", server.url)

        def local(word):
            word = re.sub(r"(?<==)(URL$|https?://[^#]*)", server.url, word)
            word = re.sub(r"^(gs://(my-bucket|runs)|\$MATRIX_UPLOAD)", bucket, word)
            return {"builtin": str(small), "my-bucket": BUCKET}.get(word, word)

        monkeypatch.setenv("MATRIX_TARGETS", f"prod={server.url}")
        yield local


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_page_s_commands_run(page, stage, command):
    for place in (place for place in RECORDED if place in page.read_text() or page.name == "trends.md"):
        command("run", "--matrix=own.json", "--tier=T1", "--out-dir", stage(place))
    for number, words in enumerate(commands(page)):
        assert make_parser(words).parse_args(words).execute
        if words[0] == "run":
            words = ["--matrix", "builtin", "run", f"--label=page-{number}", *words[1:]]
        if words[0] == "lock-receipts":
            words += ["--min-bytes=1"]
        if words[0] not in ONLY_PARSED:
            result = command(*map(stage, words))
            assert result.code == 0, (words, result.err)


def test_the_python_page_runs(stage, capsys):
    (code,) = blocks(ROOT / "docs/python.md", "python")
    exec(code.replace('"builtin"', repr(stage("builtin"))), {})
    assert "{'new': 'PASS'}" in capsys.readouterr().out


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
