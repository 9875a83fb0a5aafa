"""Pages of runs that are built from rows."""

import json
import re

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.redact import Redactor
from dgem_matrix.store.cases import encode_cases, file_name


def receipt(rows):
    return {"kind": "systemone", "cases": rows}


def store(run, suite, cases):
    run.header.case_files[suite] = run.directory.write(file_name(suite), encode_cases(cases, Redactor()))


def store_cases(run, suite, states, words="Which sign?"):
    question = Question("q", "choice", words, dict.fromkeys("+-x"), "+")
    store(run, suite, [Case(id, state, (question,)) for id, state in states.items()])


def html(run):
    run.publish()
    return run.directory.read("report.html").decode()


def data(text):
    """Longer texts stand as references to `texts`."""
    return json.loads(re.search(r'id="data">(.*?)</script>', text)[1])
