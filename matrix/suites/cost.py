"""How many requests a plan sends, if none has to be retried."""

import math

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.probes import known_answers
from dgem_matrix.client.adapter import BATCH
from dgem_matrix.client.brackets import BRACKET_SIZE
from dgem_matrix.client.target import Target
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.plan import Plan


def _for_case(case: Case, target: Target, adapted: bool, native: bool) -> int:
    wide = [len(question.labels) for question in case.questions if len(question.labels) > target.max_options]
    if target.is_openai and case.questions:
        return len(case.questions) + sum(math.ceil(options / BRACKET_SIZE) for options in wide)
    if not (adapted or (native and wide)):
        return int(not wide)
    brackets = [math.ceil(options / BRACKET_SIZE) for options in wide]
    first_round = sum(math.ceil(count / BATCH) if adapted else count for count in brackets)
    return math.ceil((len(case.questions) - len(wide)) / BATCH) + first_round + len(wide)


def latency_requests(plan: Plan, target: Target) -> tuple[int, int]:
    """Those sent one at a time, and those of the throughput cells."""
    modes, cells = {"dgem": (5, 4), "systemone": (4, 4), "openai": (2, 2)}[target.options.protocol]
    return modes * (plan.settings.latency_n + 5), cells * (256 + 8)


def requests(plan: Plan, step: Step) -> int:
    """The kit's own requests are not known beforehand."""
    suite, target = plan.matrix.suites[step.suite], plan.targets[step.target]
    if suite.kind == "latency":
        return sum(latency_requests(plan, target))
    if suite.kind in ("health", "contract"):
        return 1 if suite.kind == "health" else 19 + target.takes_images
    cases = known_answers() if suite.kind == "adapter_probes" else plan.cases[step.suite]
    adapted = target.is_dgem and (bool(suite.via) or suite.kind == "adapter_probes")
    return sum(_for_case(case, target, adapted, suite.kind == "dgem") for case in cases)
