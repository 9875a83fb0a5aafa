"""The pinned dataset files, and their place in the cache."""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dgem_matrix import jsonio
from dgem_matrix.cache import cache_folder
from dgem_matrix.cases.wording import DATA


@cache
def lock() -> jsonio.Json:
    datasets: jsonio.Json = json.loads((DATA / "datasets.lock.json").read_bytes())["datasets"]
    return datasets


def write_whole(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    part = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        part.write_bytes(content)
        part.replace(file)
    finally:
        part.unlink(missing_ok=True)


@dataclass(frozen=True)
class LockedFile:
    """A file at its dataset's pinned commit. Without a SHA-256 in the lock, the first one seen is kept beside it."""

    repo: str
    host: str
    revision: str
    path: str
    sha256: str | None

    def __str__(self) -> str:
        return f"{self.repo}/{self.path}"

    @property
    def cached(self) -> Path:
        """The layout is that of dgem's harness, so that the two can share a cache."""
        return cache_folder() / f"{self.repo.replace('/', '__')}@{self.revision[:12]}" / self.path

    @property
    def record(self) -> Path:
        return self.cached.with_name(f"{self.cached.name}.sha256")

    def known_digest(self) -> str | None:
        if self.sha256 or not self.record.is_file():
            return self.sha256
        return self.record.read_text(errors="replace").strip()

    def accepts(self, digest: str) -> bool:
        """Whether the cached file, which has this digest, is the right one."""
        if known := self.known_digest():
            return digest == known
        with suppress(OSError):  # a cache that dgem's harness filled may be read-only
            write_whole(self.record, f"{digest}\n".encode())
        return True

    def keep(self, content: bytes) -> None:
        if not self.known_digest():
            write_whole(self.record, f"{jsonio.sha256(content)}\n".encode())
        write_whole(self.cached, content)


def locked_file(dataset: str, path: str) -> LockedFile:
    entry = lock()[dataset]
    sha256 = entry["files"].get(path, {}).get("sha256")
    return LockedFile(entry["repo"], entry["host"], entry["revision"], path, sha256)
