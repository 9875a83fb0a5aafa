"""Cloud Storage for tests: the emulator on a loopback port, and a front for it that enforces roles and has faults."""

import http.client
import re
import secrets
import socket
import socketserver
from urllib.parse import urlsplit

import pytest

from tests.support.scripted import scripted

BUCKET = "matrix-tests"
HANG_UP = "drops the connection"
FORBIDDEN = (403, {"error": {"message": "the account lacks this permission"}})


@pytest.fixture(scope="session")
def storage_emulator():
    """Its URL. Processes that a test starts find it through the environment, once `bucket` is in use."""
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socketserver.TCPServer, "request_queue_size", 128)  # with 5, parallel reads wait for seconds
        server = create_server("127.0.0.1", port, in_memory=True, default_bucket=BUCKET)
        server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


@pytest.fixture
def bucket(storage_emulator, monkeypatch):
    """An empty gs:// prefix of this test's own."""
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", storage_emulator)
    return f"gs://{BUCKET}/{secrets.token_hex(4)}"


def object_name(request):
    """The object that a request writes; None for any other request."""
    found = request.method == "POST" and re.search(rb'"name": "([^"]+)"', request.content)
    return found[1].decode() if found else None


@pytest.fixture
def front(bucket, storage_emulator, monkeypatch):
    """Stands before the emulator. `front.rule(request)` may answer in its place; `front.written` is what it took."""

    def relay(request):
        if answer := server.rule(request):
            return None if answer is HANG_UP else answer
        connection = http.client.HTTPConnection(urlsplit(storage_emulator).netloc)
        connection.request(request.method, request.path, request.content, dict(request.headers))
        response = connection.getresponse()
        if name := object_name(request):
            server.written.append(name)
        return response.status, response.read(), {"content-type": response.getheader("content-type", "")}

    with scripted(relay) as server:
        handler = server.RequestHandlerClass
        server.RequestHandlerClass = type("WithDelete", (handler,), {"do_DELETE": handler.answer})
        server.rule, server.written = lambda request: None, []
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


def object_creator(front):
    """The rule for roles/storage.objectCreator: no reading, listing, replacing or deleting."""
    return lambda request: FORBIDDEN if object_name(request) in (None, *front.written) else None
