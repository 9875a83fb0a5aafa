"""The commands, in the order of `--help`."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str  # below dgem_matrix, with `add_arguments` and `execute`
    summary: str
    example: str


COMMANDS = {
    "demo": Command("flows.cli.demo", "judge two simulated candidates, with no network", "--out-dir demo"),
    "init": Command(
        "flows.cli.init",
        "start your own matrix from a CSV file of labelled examples",
        "tickets.csv --question 'Which team should take this ticket?'",
    ),
    "run": Command(
        "flows.cli.run",
        "run a tier against targets and give a verdict",
        "--matrix builtin --tier T1 --baseline old --target old=http://old:8080 --target new=http://new:8080",
    ),
    "sweep": Command(
        "flows.cli.sweep",
        "ask several models the same golden cases, and show where they disagree",
        "--cases cases.jsonl --target 'a=http://localhost:8081#model=a' --target 'b=http://localhost:8082#model=b'",
    ),
    "diff": Command("flows.cli.diff", "show the cases that changed, worst first", "RUN_DIR --kind broken"),
    "request": Command("flows.cli.request", "print one case as a request to send again", "RUN_DIR t-17 --curl"),
    "report": Command("flows.cli.report", "rebuild the reports of a run or a sweep", "RUN_DIR"),
    "reference": Command(
        "flows.cli.reference",
        "pin good runs' answers, for later runs to be paired with",
        "RUN_DIR OTHER_RUN_DIR --out reference.json",
    ),
    "trends": Command(
        "flows.cli.trends", "follow verdicts and metrics over many runs", "--source benchmarks/runs --out trends"
    ),
    "list": Command("flows.cli.listing", "show a matrix's tiers and suites", "--matrix builtin"),
    "schema": Command("flows.cli.schema", "print the JSON Schema of a kind of file, for editors", "matrix"),
    "fetch": Command("flows.cli.fetch", "download and verify the pinned datasets", "--tier T0 T1"),
    "fetch-receipts": Command(
        "flows.cli.fetch_receipts", "restore the receipts that a run keeps in a bucket", "RUN_DIR --bucket my-bucket"
    ),
    "lock-receipts": Command(
        "flows.cli.lock_receipts",
        "put a run's large receipts in a bucket, and list them in a lock file",
        "RUN_DIR --bucket my-bucket",
    ),
    "deploy": Command(
        "deployments.cli.deploy",
        "register the schedules and alerts on a Prefect server",
        "--target prod=http://prod:8080 --output gs://my-bucket/matrix --dry-run",
    ),
    "serve": Command("deployments.cli.serve", "run what `deploy` registered", "--limit 2"),
    "target": Command(
        "deployments.cli.target",
        "add, list or remove the targets that deployments choose from",
        "add canary=http://canary:8080",
    ),
    "stand-in": Command(
        "flows.cli.standin",
        "serve a simulated dgem server, which answers from the matrix's cases",
        "--matrix builtin --port 8080 --broken 5",
    ),
}
