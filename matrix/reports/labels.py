"""Showing a case's parts as text."""

from dgem_matrix.cases.model import Case
from dgem_matrix.jsonio import as_text


def label_text(case: Case | None, qid: str | None, label: str | None) -> str | None:
    """A level's own words in place of its index."""
    question = next((question for question in case.questions if question.id == qid), None) if case else None
    if question and question.type == "score" and label in question.labels:
        return as_text(question.criteria[int(str(label))])
    return label
