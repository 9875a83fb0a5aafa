"""What an alert says about a run that failed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from urllib.parse import urlencode

from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.case_table import WorstCase
from dgem_matrix.store.summary import Summary
from dgem_matrix.text import shortened, some

_MOST_CASES, _MOST_TARGETS = 3, 3
_LONGEST_REASON, _LONGEST_QUOTE = 300, 60
_LOOKALIKES = str.maketrans("<>@[]{}`*~|&\\", "‹›＠［］｛｝ˋ∗∼¦＆＼")
_LINKS_AND_EMPHASIS = {r":(?=//)": "꞉", r"(?<=\w)\.(?=[^\W\d_]{2})": "․", r"(?<![^\W_])_|_(?![^\W_])": "＿"}


def chat_text(text: str, most: int) -> str:
    """Chat services share no way to escape, so what any of them takes for markup becomes a character like it."""
    line = printable(shortened(text, most)).translate(_LOOKALIKES)
    for pattern, lookalike in _LINKS_AND_EMPHASIS.items():
        line = re.sub(pattern, lookalike, line)
    return line


def failed_gates(summary: Summary) -> list[str]:
    return [f"{gate.gate} ({gate.target})" for gate in summary.gates if gate.verdict == "FAIL"]


def _where_they_part(before: str | None, after: str | None) -> tuple[str | None, str | None]:
    start = len(os.path.commonprefix([before or "", after or ""])) - _LONGEST_QUOTE // 3  # noqa: RUF071
    return (f"…{before[start:]}", f"…{after[start:]}") if before and after and start > 0 else (before, after)


def _case_line(one: WorstCase) -> str:
    before, after = _where_they_part(one.before, one.after)
    texts = {"asked": one.input, "before": before, "now": after}
    quotes = [f'{title} "{chat_text(text, _LONGEST_QUOTE)}"' for title, text in texts.items() if text is not None]
    name = chat_text(f"{one.case} ({one.suite})", 2 * _LONGEST_QUOTE)
    return f"• {name}: {', '.join(quotes) or chat_text(one.change, _LONGEST_QUOTE)}"


def _case_url(one: WorstCase, report_url: str | None) -> str | None:
    return report_url and f"{report_url}#cases?{urlencode({'case': f'{one.target}/{one.suite}/{one.case}'})}"


def _reasons(summary: Summary, failed: Sequence[str]) -> Iterator[str]:
    for target, cause in summary.unreachable.items():
        yield f"{target} is unreachable: {cause}"
    for target in failed:
        if target not in summary.unreachable:
            yield f"{target}: {summary.reasons[target]}"


def failure(summary: Summary, worst: Sequence[WorstCase], report_url: str | None = None) -> Json:
    """Only `text` is safe to read as markup. The other fields hold a target's words as they were."""
    failed = [target for target, verdict in summary.overall.items() if verdict == "FAIL"]
    regressed = [target for target in failed if target not in summary.unreachable]
    is_outage = bool(summary.unreachable) and not regressed
    reasons = list(_reasons(summary, failed))
    cases = [one for one in worst if one.target in regressed][:_MOST_CASES]
    lines = [chat_text(reason, _LONGEST_REASON) for reason in reasons[:_MOST_TARGETS]]
    if not is_outage:
        lines.insert(0, f"FAIL in {some(failed_gates(summary))}.")
    lines += map(_case_line, cases)
    if cases and report_url:
        lines.append(f"The first of them: {_case_url(cases[0], report_url)}")
    return {
        "kind": "unreachable" if is_outage else "regression",
        "text": f"dgem-matrix {summary.tier} {summary.run_id}: " + "\n".join(lines),
        "reason": "\n".join(reasons),
        "cases": [asdict(one) | {"url": _case_url(one, report_url)} for one in cases],
    }
