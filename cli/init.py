"""dgem-matrix init"""

import argparse
import json
import os
import shlex
from pathlib import Path

from dgem_matrix.cli.command import Command
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable

_MATRIX = """\
# yaml-language-server: $schema={schema}
version: own-1  # give it a new name whenever the cases or the question change
tiers:
  T0: [health, examples]
  T1: [health, examples]
suites:
  health:
    kind: health
  examples:
    kind: systemone
    file: {file}
{more}    runs: {{T0: 1, T1: 3}}  # repeats measure how much answers vary by themselves
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", type=Path, help="a CSV file with a text column and a label column, or any file of decision cases")
    add("--question", metavar="TEXT", help="what the model is asked about each text")
    add("--out", type=Path, default=Path("matrix.yaml"), metavar="FILE", help="by default matrix.yaml")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.cases.files import read_cases
    from dgem_matrix.cli.files import schema_text
    from dgem_matrix.protocols.lettered import LETTERS
    from dgem_matrix.store.location import Location

    if args.out.exists():
        raise InputError(f"{args.out} exists; give another --out")
    if args.out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("--out takes the name of a .yaml file")
    cases = read_cases(args.cases, args.question)
    labels = max((question.labels for case in cases for question in case.questions), key=len)
    more = f"    question: {json.dumps(args.question, ensure_ascii=False)}\n" if args.question else ""
    if len(labels) > LETTERS:
        more += "    via: adapter  # a dgem server takes 26 options, so these are asked in rounds\n"
    file, schema = os.path.relpath(args.cases, args.out.parent), args.out.with_suffix(".schema.json")
    if schema.exists() and b'"title": "Matrix"' not in schema.read_bytes():
        raise InputError(f"{schema} exists, and is not a matrix's schema; give another --out")
    Location(schema).write(schema_text("matrix").encode())
    Location(args.out).write(
        _MATRIX.format(schema=schema.name, file=json.dumps(file, ensure_ascii=False), more=more).encode()
    )
    some = ", ".join(labels[:8]) + (", …" if len(labels) > 8 else "")
    print(printable(f"Wrote {args.out}: {len(cases):,} cases, {len(labels)} labels ({some})."))
    print(
        f"Now compare two endpoints:\n  dgem-matrix run --matrix {shlex.quote(str(args.out))} --tier T1 --baseline old"
        " --target old=URL --target new=URL\nFor an OpenAI-compatible server, write 'old=URL#protocol=openai&model=ID'."
    )
    return 0


INIT = Command(
    "start your own matrix from a CSV file of labelled examples",
    "tickets.csv --question 'Which team should take this ticket?'",
    add_arguments,
    execute,
)
