"""dgem-matrix init"""

import argparse
import json
import os
import shlex
from pathlib import Path

from dgem_matrix.cli.command import Command, add_settings, settings_of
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
    kind: {kind}
    file: {file}
{more}    runs: {{T0: 1, T1: 3}}  # repeats measure how much answers vary by themselves
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", type=Path, help="a CSV file with a text column and a label column, or any other file of cases")
    add_settings(parser, "question text_column label_column answer_column")
    add("--out", type=Path, default=Path("matrix.yaml"), metavar="FILE", help="by default matrix.yaml")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.cases.reading import Reading
    from dgem_matrix.cli.files import schema_text
    from dgem_matrix.engine.choice import read_either_kind
    from dgem_matrix.store.location import Location
    from dgem_matrix.text import counted

    if args.out.exists():
        raise InputError(f"{args.out} exists; give another --out")
    if args.out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("--out takes the name of a .yaml file")
    reading = Reading()
    shape, cases = read_either_kind(settings_of(args), args.cases, reading, can_chat=False)
    kind = shape.pop("kind")
    more = "".join(f"    {key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in shape.items() if value)
    file, schema = os.path.relpath(args.cases, args.out.parent), args.out.with_suffix(".schema.json")
    if schema.exists() and b'"title": "Matrix"' not in schema.read_bytes():
        raise InputError(f"{schema} exists, and is not a matrix's schema; give another --out")
    Location(schema).write(schema_text("matrix").encode())
    Location(args.out).write(
        _MATRIX.format(schema=schema.name, file=json.dumps(file, ensure_ascii=False), kind=kind, more=more).encode()
    )
    print(*map(printable, [*reading.said, f"Wrote {args.out}: {counted(len(cases), 'case')}."]), sep="\n")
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
