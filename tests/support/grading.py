"""Checks applied to a text."""

from dgem_matrix.response import Response


def grade(case, text):
    return [result for check in case.checks for result in check.grade(case, Response(text=text))]
