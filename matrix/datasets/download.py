"""Downloads into the cache. A file gets there whole and verified, or not at all."""

import gzip
import json
import os
import re
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import quote

import httpx

from dgem_matrix import jsonio, limits
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import RetryPolicy, is_transient
from dgem_matrix.datasets.lock import LockedFile
from dgem_matrix.errors import InputError, MatrixError

HOSTS = {  # the variable that names a mirror, and the host itself
    "huggingface": ("HF_ENDPOINT", "https://huggingface.co"),
    "github": ("DGEM_MATRIX_GITHUB_ENDPOINT", "https://raw.githubusercontent.com"),
}
TIMEOUT = httpx.Timeout(60, connect=10)
RATE_LIMIT_PATIENCE = 5  # the hosts count requests over minutes, so these waits are longer than a target's


class NotFetched(MatrixError):
    """One file failed; the others are still tried."""


def _endpoint(host: str) -> str:
    variable, default = HOSTS[host]
    endpoint = os.environ.get(variable) or default
    if not re.fullmatch(r"https?://[^\s/]\S*", endpoint):
        raise InputError(f"{variable} should be an http:// or https:// address")
    return endpoint.rstrip("/")


def _request(file: LockedFile) -> tuple[str, dict[str, str]]:
    endpoint = _endpoint(file.host)
    if file.host == "github":
        return f"{endpoint}/{file.repo}/{file.revision}/{file.path}", {}
    token = os.environ.get("HF_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("HF_TOKEN holds a character that no token has")
    url = f"{endpoint}/datasets/{file.repo}/resolve/{file.revision}/{quote(file.path)}"
    return url, {"Authorization": f"Bearer {token}"} if token else {}  # httpx drops it on a redirect to another host


def _is_whole(path: str, content: bytes) -> bool:
    """Keeps a proxy's sign-in page, or a body cut short, from becoming the digest that is trusted from then on."""
    if path.endswith(".parquet"):
        return content.startswith(b"PAR1") and content.endswith(b"PAR1")
    if path.endswith(".png"):
        return content.startswith(b"\x89PNG") and b"IEND" in content[-12:]
    try:
        lines = (gzip.decompress(content) if path.endswith(".gz") else content).splitlines()
        return {type(json.loads(line)) for line in lines if line.strip()} == {dict}
    except ValueError, OSError, EOFError, zlib.error:
        return False


@dataclass
class Downloader:
    client: httpx.Client
    policy: RetryPolicy
    on_bytes: Callable[[int, int | None], None]  # received so far, and the size if the host gave it
    on_wait: Callable[[str, float], None]  # the cause, and the seconds until the next attempt
    _down: dict[str, str] = field(default_factory=dict)  # hosts that stayed silent or kept limiting us

    def fetch(self, file: LockedFile) -> bool:
        """True if it was downloaded, False if the cache had it."""
        try:
            if file.cached.is_file():
                if file.accepts(jsonio.sha256(file.cached.read_bytes())):
                    return False
                file.cached.unlink()
            content = self._download(file)
            digest, known = jsonio.sha256(content), file.known_digest()
            if known and digest != known:
                origin = "the lock file" if file.sha256 else f"the first download (kept in {file.record})"
                raise NotFetched(f"its SHA-256 is {digest}, and that of {origin} is {known}")
            if not known and not _is_whole(file.path, content):
                raise NotFetched("the host sent something that is not a whole file of this format")
            file.keep(content)
        except OSError as error:
            raise NotFetched(f"the cache cannot be used: {error.strerror}") from None
        return True

    def _download(self, file: LockedFile) -> bytes:
        if cause := self._down.get(file.host):
            raise NotFetched(f"not tried, since an earlier file of this host got {cause}")
        patient = replace(self.policy, backoff=self.policy.backoff * RATE_LIMIT_PATIENCE)
        retries = 0
        while (reply := self._get(*_request(file))).error:
            wait = (patient if reply.status == 429 else self.policy).wait(reply, retries)
            if wait is None:
                if is_transient(reply) and reply.status in (None, 429):
                    self._down[file.host] = reply.error
                wants_token = file.host == "huggingface" and reply.status in (401, 403, 429)
                raise NotFetched(reply.error + "; a valid HF_TOKEN may help" * wants_token)
            self.on_wait(reply.error, wait)
            time.sleep(wait)
            retries += 1
        return bytes(reply.body)

    def _get(self, url: str, headers: dict[str, str]) -> Reply:
        """Errors are told by status or type alone: their text may hold a signed address or the token."""
        status, content = None, bytearray()
        try:
            with self.client.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT) as response:
                status = response.status_code
                if status != 200:
                    return Reply(status, 0, error=f"HTTP {status}", headers=response.headers)
                size = int(response.headers.get("content-length", 0)) or None
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > limits.CASE_FILE_BYTES:
                        raise NotFetched(f"larger than the limit of {limits.CASE_FILE_BYTES // limits.MIB} MiB")
                    self.on_bytes(response.num_bytes_downloaded, size)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return Reply(status, 0, error=f"no {'whole ' if status else ''}response ({type(error).__name__})")
        return Reply(200, 0, content)
