"""A file or folder, on this machine or in Cloud Storage. Both go through fsspec."""

import logging
import os
import re
import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from dgem_matrix import limits
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.proxies import proxy_for

SCHEME = "gs://"
DEADLINE = 120.0  # seconds for one operation on a bucket, its retries included
SLOWEST_UPLOAD = 100_000  # bytes a second; a large file gets that much longer
READERS = 16
# A browser saves an object that has no type, where it should show it.
_CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".md": "text/plain; charset=utf-8", ".json": "application/json"}


class Missing(StoreError):
    """The file, or its bucket, does not exist."""


class Stalled(StoreError):
    """The bucket did not answer in time."""


def _failure(doing: str, error: Exception) -> StoreError:
    if isinstance(error, FileNotFoundError):
        return Missing(f"{doing}: No such file or directory")
    if isinstance(error, TimeoutError):
        return Stalled(f"{doing}: the bucket did not answer in time")
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return StoreError(f"{doing}: {' '.join(cause.split())[: 2 * limits.ERROR_CHARS]}")


class Location:
    def __init__(self, text: str | Path | Location) -> None:
        text = str(text)
        self.is_bucket = text.startswith(SCHEME)
        if self.is_bucket:
            parts = [part for part in text.removeprefix(SCHEME).split("/") if part]
            if not parts or not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", parts[0]) or {".", ".."} & set(parts):
                raise InputError("a place in a bucket is written gs://BUCKET/PREFIX, with the bucket in lower case")
            self._text = SCHEME + "/".join(parts)
        elif re.match(r"(?i)[a-z][a-z0-9+.-]+://|gs:", text):  # not repeated: it may be a target's address
            raise InputError("files are kept in a folder or at gs://BUCKET/PREFIX, and at no other kind of URL")
        else:
            self._text = str(Path(text))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Location({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __truediv__(self, name: str) -> Location:
        """Names come from manifests and lock files, which anyone may have written."""
        if name.startswith("/") or ".." in name.split("/") or "\0" in name:
            raise StoreError(f"{name!r} is outside {self}")
        return Location(f"{self._text}/{PurePosixPath(name)}".removesuffix("/."))

    @property
    def _path(self) -> str:
        return self._text.removeprefix(SCHEME) if self.is_bucket else os.path.abspath(self._text)  # noqa: PTH100

    @property
    def name(self) -> str:
        return PurePosixPath(self._path).name

    @property
    def parent(self) -> Location:
        return Location(self._text.rpartition("/")[0] if self.is_bucket else Path(self._text).parent)

    @property
    def browser_url(self) -> str | None:
        """Where Cloud Storage shows it to someone who is signed in and may read it."""
        return f"https://storage.cloud.google.com/{quote(self._path)}" if self.is_bucket else None

    @property
    def filesystem_settings(self) -> dict[str, Any]:
        """Keyword arguments for gcsfs. Also sets what gcsfs reads only from the environment."""
        if not self.is_bucket:
            return {}
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")  # it would probe the metadata server
        os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # it would need one more permission
        logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs a traceback for each error that it raises
        settings: dict[str, Any] = {"access": "read_write", "use_listings_cache": False, "consistency": "md5"}
        emulator = os.environ.get("STORAGE_EMULATOR_HOST", "")
        if emulator in ("", "default"):
            settings["token"] = "google_default"  # left to choose, gcsfs ends by going anonymous
        else:
            settings |= {"token": "anon", "endpoint_url": emulator if "://" in emulator else f"http://{emulator}"}
        if proxy := proxy_for(settings.get("endpoint_url", "https://storage.googleapis.com")):
            settings["session_kwargs"] = {"proxy": proxy}
        return settings

    def _call(self, verb: str, method: str, *args: object, extra_seconds: float = 0, **options: object) -> Any:
        import fsspec

        settings = self.filesystem_settings
        if self.is_bucket:
            options["timeout"] = DEADLINE + extra_seconds
        try:
            filesystem = fsspec.filesystem("gs" if self.is_bucket else "file", **settings)
            return getattr(filesystem, method)(*args, **options)
        except Exception as error:  # gcsfs, aiohttp and google-auth share no base class
            raise _failure(f"cannot {verb} {self}", error) from None

    def exists(self) -> bool:
        try:
            self._call("read", "info", self._path)
        except Missing:
            return False
        return True

    def read(self) -> bytes:
        return bytes(self._call("read", "cat_file", self._path))

    def write(self, data: bytes) -> None:
        """All or nothing."""
        if self.is_bucket:
            kind, seconds = _CONTENT_TYPES.get(PurePosixPath(self._path).suffix), len(data) / SLOWEST_UPLOAD
            self._call("write", "pipe_file", self._path, data, extra_seconds=seconds, content_type=kind)
            return
        partial = self.parent / f".{secrets.token_hex(4)}.partial"
        self._call("write", "makedirs", self.parent._path, exist_ok=True)
        try:
            self._call("write", "pipe_file", partial._path, data)
            self._call("write", "mv", partial._path, self._path)
        except StoreError:
            partial._discard()
            raise

    def _discard(self) -> None:
        with suppress(StoreError):
            self._call("delete", "rm_file", self._path)

    def files(self) -> list[str]:
        """The relative names of the files below, at any depth."""
        root = f"{self._path.rstrip('/')}/"
        return sorted(name[len(root) :] for name in self._call("list", "find", self._path) if name.startswith(root))

    def check_writable(self, create_only: bool = False) -> None:
        """Writes an empty file. An account that may only create objects has to leave it there."""
        probe = self / f".write-check-{secrets.token_hex(4)}"
        try:
            for _ in range(1 if create_only else 2):  # replacing an object takes a permission of its own
                probe.write(b"")
        except Missing:
            raise Missing(f"cannot write {self}: there is no such bucket") from None
        except StoreError as error:
            raise type(error)(str(error).replace(str(probe), str(self), 1)) from None
        probe._discard()


def inside(folder: Path, name: str) -> Path:
    """A file of a run directory. Links are followed, so that none leads out of it."""
    if "\0" in name or folder.resolve() not in (folder / name).resolve().parents:
        raise StoreError(f"{name!r} is outside the run directory {folder}")
    return folder / name


def read_many(locations: Iterable[Location]) -> dict[Location, bytes | Exception]:
    """Several at a time from a bucket. Once it has stalled, the rest are not waited for."""
    stalls: list[Stalled] = []

    def read(location: Location) -> bytes | Exception:
        try:
            return stalls[0] if stalls and location.is_bucket else location.read()
        except StoreError as error:
            if isinstance(error, Stalled):
                stalls.append(error)
            return error

    wanted = list(locations)
    with ThreadPoolExecutor(READERS) as pool:
        each = pool.map if any(location.is_bucket for location in wanted) else map
        return dict(zip(wanted, each(read, wanted), strict=True))
