"""Stands in for the dgem binary, which cannot be built here. It follows the documented flags and receipts only.

Each call appends its arguments and its process id to FAKE_DGEM_CALLS. FAKE_DGEM_FAULT is `crash` or `hang`.
"""

import argparse
import json
import os
import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("command", nargs="+")
parser.add_argument("-u", "--upstream", required=True)
parser.add_argument("--http-retries", required=True)
parser.add_argument("--flatten-score", action="store_true")
for flag in [
    "-k",
    "-o",
    "-w",
    "-n",
    "--dataset",
    "--host",
    "--port",
    "--temperature",
    "--prompt-layout",
    "--catch-all",
    "--noul-mode",
]:
    parser.add_argument(flag)
args = parser.parse_args()
with Path(os.environ["FAKE_DGEM_CALLS"]).open("a") as calls:
    print(json.dumps({"pid": os.getpid(), "cwd": str(Path.cwd()), "env": list(os.environ), **vars(args)}), file=calls)
print(f"asking {args.upstream} with {args.k}", file=sys.stderr, flush=True)


def ask(state, questions):
    messages = [{"role": "system", "content": json.dumps({"questions": questions})}]
    body = json.dumps({"messages": [*messages, {"role": "user", "content": json.dumps(state)}]}).encode()
    headers = {"authorization": f"Bearer {args.k}"} if args.k else {}
    with urllib.request.urlopen(urllib.request.Request(f"{args.upstream}/chat/completions", body, headers)) as reply:
        return json.loads(json.load(reply)["choices"][0]["message"]["content"])["answers"]


def bench():
    cases = []
    for line in Path("benchmarks/calibration_suite.jsonl").read_text().splitlines():
        row = json.loads(line)
        if row["metric"].endswith("-check"):
            answer = ask(row["fields"], [{"id": "q", "type": "boolean", "instructions": row["metric"]}])["q"]
            actual = str(answer["noul"] >= 0.5).lower()
            found = {"actual": actual, "accurate": actual == row["expected"], "confidence": answer["confidence"]}
            cases.append(row | found | {"top_probabilities": answer["probabilities"], "wall_time_ms": 1})
    Path(args.o).write_text(json.dumps({"target_url": args.upstream, "note": f"key {args.k}", "cases": cases}))


class Adapter(BaseHTTPRequestHandler):
    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.reply(200, {"status": "ok", "service": "dgem-systemone-adapter"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers["authorization"] != f"Bearer {os.environ['SYSTEMONE_API_KEY']}":
            return self.reply(401, {})
        questions = [{"id": id, **asked} for id, asked in body["questions"].items()]
        return self.reply(200, {"answers": ask(body["state"], questions)})


if os.environ.get("FAKE_DGEM_FAULT") == "crash":
    sys.exit(3)
if os.environ.get("FAKE_DGEM_FAULT") == "hang":
    time.sleep(120)
if args.command == ["systemone", "serve"]:
    ThreadingHTTPServer((args.host, int(args.port)), Adapter).serve_forever()
else:
    bench()
