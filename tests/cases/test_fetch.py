"""The real download code, against a mirror on loopback."""

import copy
import hashlib
import io

import pytest
from PIL import Image

from dgem_matrix.datasets import lock as locks
from dgem_matrix.datasets.lock import lock, locked_file
from dgem_matrix.datasets.sources import PARQUET, Sources
from dgem_matrix.dgem.cases.builders import BUILDERS
from dgem_matrix.errors import InputError
from tests.support.data import data_folder
from tests.support.scripted import scripted

TYPED = locked_file("typed", f"all/test{PARQUET}")
CONTENT = b"PAR1 rows PAR1"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DGEM_MATRIX_BACKOFF", "0")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def mirror(cache, monkeypatch):
    with scripted(lambda request: (200, CONTENT)) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/hf/")
        monkeypatch.setenv("DGEM_MATRIX_GITHUB_ENDPOINT", f"{server.url}/github")
        yield server


@pytest.fixture
def fetch(mirror, offline_command):
    return lambda *repos: offline_command("fetch", *(("--repo", *repos) if repos else ()))


def kept(cache):
    return sorted(file.name for file in cache.rglob("*") if file.is_file())


def test_everything_is_fetched_by_default_and_then_serves_the_suites(fetch, mirror, cache, tmp_path, monkeypatch):
    data, served, datasets = data_folder(tmp_path / "data", None), {}, copy.deepcopy(lock())
    picture = io.BytesIO()
    Image.new("RGB", (2, 2)).save(picture, "PNG")
    for name, entry in datasets.items():
        route = "/github/{repo}/{revision}" if entry["host"] == "github" else "/hf/datasets/{repo}/resolve/{revision}"
        for path, pin in entry["files"].items():
            file = data / name / path.replace("en/validation", "en/test")
            content = picture.getvalue() if path.endswith(".png") else file.read_bytes()
            served[f"{route.format(**entry)}/{path}"] = content
            if pin:
                pin["sha256"] = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(locks, "lock", lambda: datasets)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "target-secret")
    mirror.script = lambda request: (200, served[request.path])

    result = fetch()
    assert (result.code, result.out) == (0, f"all files verified (cache {cache})\n")
    assert f"[{len(served)}/{len(served)}]" in result.err
    assert [request.path for request in mirror.seen] == list(served)
    for request in mirror.seen:
        assert request.headers["authorization"] == ("Bearer hf_secret" if request.path.startswith("/hf") else None)
        assert "target-secret" not in str(request.headers)
    sources = Sources()
    for name in ("order", "rag_dev", "intents_systemone", "di_catchall"):
        assert BUILDERS[name](sources) == BUILDERS[name](Sources(data))
    assert all(file["pinned"] for file in sources.used.values())
    assert fetch().code == 0
    assert len(mirror.seen) == len(served)


def test_the_token_does_not_follow_a_redirect_to_another_origin(fetch, mirror, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    with scripted(lambda request: (200, CONTENT)) as storage:
        mirror.script = lambda request: (302, b"", {"location": f"{storage.url}/blob"})
        assert fetch(TYPED.repo).code == 0
    assert [request.headers["authorization"] for request in mirror.seen + storage.seen] == ["Bearer hf_secret", None]


def test_it_backs_off_on_429(fetch, mirror, monkeypatch):
    waits = []
    monkeypatch.setattr("dgem_matrix.datasets.download.time.sleep", waits.append)
    monkeypatch.setenv("DGEM_MATRIX_BACKOFF", "1")
    answers = [(429, b"", {"retry-after": 90}), *[(429, b"")] * 3, (200, CONTENT)]
    mirror.script = lambda request: answers.pop(0)
    assert fetch("typed").code == 0
    assert waits[0] == 90
    assert 5 <= waits[1] < waits[3]
    assert TYPED.cached.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("repo", "answer", "cause"),
    [
        ("typed", (200, b"PAR1 ro", {"content-length": 99, "connection": "close"}), "no whole response"),
        ("typed", (200, b"PAR1 ro"), "not a whole file"),
        ("dgem", (200, b"<html>Sign in</html>"), "not a whole file"),
        ("dgem", (200, b""), "not a whole file"),
        ("typed", (404, b""), "HTTP 404"),
        ("typed", (401, b""), "HF_TOKEN"),
        ("clinc150", (200, CONTENT), "that of the lock file is fbd545b4"),
    ],
)
def test_no_partial_or_wrong_file_is_kept(fetch, mirror, cache, repo, answer, cause):
    mirror.script = lambda request: answer
    result = fetch(repo)
    *failures, last = result.out.splitlines()
    assert result.code == 1
    assert all(line.startswith(f"FAIL {lock()[repo]['repo']}/") and cause in line for line in failures)
    assert last == f"{len(lock()[repo]['files'])} files failed (cache {cache})"
    assert kept(cache) == []


def test_a_silent_host_is_not_asked_for_every_file(fetch, mirror):
    mirror.script = lambda request: None
    result = fetch("massive")
    assert "57 files failed" in result.out
    assert len(mirror.seen) == 4
    assert "127.0.0.1" not in result.out + result.err


def test_the_first_download_is_trusted_from_then_on(fetch, mirror):
    assert fetch("typed").code == 0
    TYPED.cached.write_bytes(b"PAR1 damaged PAR1")
    with pytest.raises(InputError, match=f"wrong SHA-256.*dgem-matrix fetch --repo {TYPED.repo}"):
        Sources().file("typed", TYPED.path)
    mirror.script = lambda request: (200, b"PAR1 other PAR1")
    assert "that of the first download" in fetch("typed").out
    assert not TYPED.cached.exists()
    mirror.script = lambda request: (200, CONTENT)
    assert fetch("typed").code == 0
    assert Sources().file("typed", TYPED.path).read_bytes() == CONTENT


def test_the_cache_of_dgems_harness_is_reused(fetch, mirror, cache):
    file = cache / "LocalLLaMA__typed-decisions@d0e2f0c42fef" / "all" / "test-00000-of-00001.parquet"
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    assert Sources().file("typed", TYPED.path) == file
    assert fetch("typed").code == 0
    assert mirror.seen == []


def test_a_cache_that_cannot_be_written_fails_the_file(fetch, cache):
    cache.write_text("a file, not a folder")
    result = fetch("typed")
    assert result.code == 1
    assert "the cache cannot be used" in result.out


def test_bad_calls_are_refused_before_any_request(fetch, mirror, monkeypatch):
    result = fetch("typed", "facebook/xnl")
    assert result.code == 2
    assert "did you mean 'facebook/xnli'" in result.err
    monkeypatch.setenv("HF_TOKEN", "hf_se\ncret")
    result = fetch("typed")
    assert result.code == 2
    assert "hf_se" not in result.err
    monkeypatch.setenv("HF_ENDPOINT", mirror.url.removeprefix("http://"))
    assert "HF_ENDPOINT should be" in fetch("typed").err
    assert mirror.seen == []
