"""A loopback HTTP server whose answers a test writes, for faults that the stand-in does not have."""

import itertools
import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HEALTHY = {"status": "ok", "version": "v1", "revision": "abc", "vllm_ready": True}


@dataclass
class Request:
    method: str
    path: str
    headers: Any
    content: bytes
    port: int
    at: float

    @property
    def json(self):
        return json.loads(self.content)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    @property
    def posts(self):
        return [request for request in self.seen if request.method == "POST"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.command, self.path, self.headers, content, self.client_address[1], time.monotonic())
        self.server.seen.append(request)
        answer = self.server.script(request)
        if answer is None:
            self.close_connection = True
            return
        status, body, headers = (*answer, {})[:3]
        if isinstance(body, Iterator):
            self.stream(status, body, headers)
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"content-length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    def stream(self, status, pieces, headers):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (
                {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in itertools.chain(pieces, [b""]):
                if piece is None:
                    self.close_connection = True
                    return
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    do_GET = do_POST = do_HEAD = do_PUT = do_CONNECT = answer

    def log_message(self, *args):
        pass


@contextmanager
def scripted(script):
    """`script(request)` returns (status, body) or (status, body, headers); None drops the connection.

    A body that is an iterator is streamed, a piece of bytes at a time, and a piece that is None drops the connection.
    """
    with Server(("127.0.0.1", 0), Handler) as server:
        server.script, server.seen = script, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def says_yes(request):
    """A healthy server for the cases of `own_matrix`."""
    if request.path == "/health":
        return 200, HEALTHY
    return 200, {"answers": {id: {"type": "noul", "noul": 0.9} for id in request.json["questions"]}}


class Stalling:
    """Answers as `script` does. After so many POSTs it sets `halfway`, and holds the rest until `go_on` is set."""

    def __init__(self, script, posts):
        self.halfway, self.go_on = threading.Event(), threading.Event()
        self._script, self._posts, self._count = script, posts, itertools.count(1)

    def __call__(self, request):
        if request.method == "POST" and next(self._count) > self._posts:
            self.halfway.set()
            self.go_on.wait(60)
        return self._script(request)


def own_matrix(folder, cases=20, runs=2, suites=("health", "items"), **more):
    question = {"q": {"type": "noul", "instructions": "Is it so?"}}
    rows = [{"id": f"c{n}", "state": {"n": n}, "questions": question, "expected": {"q": "yes"}} for n in range(cases)]
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    defined = {kind: {"kind": kind} for kind in ("health", "contract", "latency")}
    defined["items"] = {"kind": "systemone", "file": "items.jsonl", "runs": runs, "accuracy": True}
    path = folder / "own.json"
    path.write_text(json.dumps({"version": "own-1", "tiers": {"T1": suites}, "suites": defined} | more))
    return path


DONE = b"data: [DONE]\n\n"


def event(delta=None, finish=None, **more):
    """A chunk of a streamed OpenAI response."""
    chunk = {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}]} | more
    return f"data: {json.dumps(chunk)}\n\n".encode()


def chat_reply(content, tokens=None, finish="stop"):
    """An OpenAI response. Each of `tokens` maps its candidates to probabilities, the one that was written first."""
    tops = [[{"token": token, "logprob": math.log(p)} for token, p in one.items()] for one in tokens or ()]
    logprobs = {"content": [top[0] | {"top_logprobs": top} for top in tops]} if tops else None
    return {"choices": [{"message": {"content": content}, "logprobs": logprobs, "finish_reason": finish}]}
