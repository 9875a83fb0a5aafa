"""dgem-matrix request"""

import argparse
import json
import shlex


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", help="a run directory: a folder or gs://...")
    add("case_id", help="as `diff` and the report show it")
    add("--suite", help="needed if several suites have that id")
    add("--target", metavar="NAME", help="whose protocol and options to use; by default the first candidate's")
    add("--curl", action="store_true", help="print a curl command that reads $URL and, if it is set, $TOKEN")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.store.directory import RunDirectory
    from dgem_matrix.suites.replay import requests_for

    directory = RunDirectory.open(args.run_dir)
    for path, body in requests_for(directory, args.case_id, args.suite, args.target, args.matrix):
        # Escapes keep the JSON the same, and keep control characters from the terminal.
        text = json.dumps(body, ensure_ascii=False)
        text = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
        headers = """-H 'Content-Type: application/json' ${TOKEN:+-H "Authorization: Bearer $TOKEN"}"""
        print(
            f'printf %s {shlex.quote(text)} | curl -sS "$URL{path}" {headers} --data-binary @-' if args.curl else text
        )
    return 0
