"""A digest of everything that a suite asks and expects, the same on every machine and in every release."""

import hashlib
from collections.abc import Sequence

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case
from dgem_matrix.checks.registry import check_keys


def request_digest(case: Case) -> str:
    """The same for two cases that the model cannot tell apart, whatever they expect."""
    if case.is_chat:
        return jsonio.fingerprint(
            (case.state, case.body, case.variables) if case.body or case.variables else case.state
        )
    questions = [(question.type, question.instructions, question.criteria) for question in case.questions]
    images = [image.name for image in case.images]
    return jsonio.fingerprint((case.state, case.instructions, case.samples, images, questions))


def case_digest(cases: Sequence[Case]) -> str:
    """Pinned references hold it, so fields are named one by one, and a new one may count only where it is set.

    Images count by name: their folder differs between machines, and their pixels between versions of Pillow.
    """
    digest = hashlib.sha256()
    for case in cases:
        questions = [
            (q.id, q.type, q.instructions, q.criteria, q.expected, q.soft, q.values, q.gold_value, q.tolerance)
            for q in case.questions
        ]
        images = [image.name for image in case.images]
        digest.update(
            jsonio.encode((case.id, case.subset, case.state, case.instructions, case.samples, images, questions))
        )
        if case.checks:
            digest.update(jsonio.encode(check_keys(case.checks)))
        if case.body or case.variables or case.critical:
            digest.update(jsonio.encode((case.body, case.variables, case.critical)))
    return digest.hexdigest()[:16]
