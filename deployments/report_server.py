"""Shows the reports of a folder over HTTP, so that an alert can link to them."""

import base64
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store.location import inside

_USUAL = ("127.0.0.1", 4201)
_PAGES = ("report.html", "trends.html")  # and not the receipts, which hold the answers to held-out sets


def _handler(folder: Path, password: str | None) -> type[BaseHTTPRequestHandler]:
    wanted = password and b"Basic " + base64.b64encode(password.encode())

    class Pages(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            if wanted and not secrets.compare_digest(self.headers.get("Authorization", "").encode(), wanted):
                self._send(HTTPStatus.UNAUTHORIZED, b"Give the Prefect server's user and password.")
                return
            name = unquote(self.path.partition("?")[0]).lstrip("/") or "trends/trends.html"
            try:
                page = inside(folder, name).read_bytes() if Path(name).name in _PAGES else None
            except OSError, StoreError:
                page = None
            self._send(*((HTTPStatus.OK, page) if page else (HTTPStatus.NOT_FOUND, b"There is no such report.")))

        def _send(self, status: HTTPStatus, body: bytes) -> None:
            with suppress(ConnectionError):
                self.send_response(status)
                if status == HTTPStatus.UNAUTHORIZED:
                    self.send_header("WWW-Authenticate", 'Basic realm="dgem-matrix", charset="UTF-8"')
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    return Pages


def _listen(given: str | None, handler: type[BaseHTTPRequestHandler], has_password: bool) -> ThreadingHTTPServer:
    if given is None:
        try:
            return ThreadingHTTPServer(_USUAL, handler)
        except OSError:  # the schedules matter more than the port
            print(f"warning: port {_USUAL[1]} is taken, so links to reports end with this process", file=sys.stderr)
            return ThreadingHTTPServer((_USUAL[0], 0), handler)
    host, _, port = given.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise InputError("--reports takes PORT, HOST:PORT or off")
    if host not in ("", "localhost", _USUAL[0]) and not has_password:
        raise InputError("--reports shows your cases to other machines only if PREFECT_API_AUTH_STRING is set")
    try:
        return ThreadingHTTPServer((host or _USUAL[0], int(port)), handler)
    except OSError as error:
        raise InputError(f"--reports: cannot listen on {given}: {error.strerror}") from None


@contextmanager
def showing(folder: Path, address: str | None, password: str | None) -> Iterator[str]:
    """Yields the folder's URL."""
    with _listen(address, _handler(folder, password), bool(password)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        host = (address or "").rpartition(":")[0] or _USUAL[0]
        try:
            yield f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{server.server_port}"
        finally:
            server.shutdown()
