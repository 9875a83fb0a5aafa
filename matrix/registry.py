"""The protocols, kinds of suite, case builders and accuracy rules, by the names that users write."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dgem_matrix.cases.builtin.registry import BUILDERS as GENERATED
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.serving.areas import SERVING
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.definition.suite import Suite
from dgem_matrix.dgem.cases.builders import BUILDERS
from dgem_matrix.dgem.cases.probes import known_answers
from dgem_matrix.dgem.contract import Contract
from dgem_matrix.dgem.decisions import ChatRouteDecisions, SystemOneDecisions
from dgem_matrix.dgem.kit import Kit
from dgem_matrix.dgem.probes import AdapterProbes
from dgem_matrix.dgem.profile import competitor_defaults
from dgem_matrix.dgem.protocol import Dgem
from dgem_matrix.dgem.systemone import SystemOne
from dgem_matrix.findings import Finding
from dgem_matrix.protocols.base import Protocol
from dgem_matrix.protocols.function import Function
from dgem_matrix.protocols.openai import OpenAI
from dgem_matrix.suites.golden import Golden
from dgem_matrix.suites.health import Health
from dgem_matrix.suites.latency import Latency
from dgem_matrix.suites.probes import Probes

if TYPE_CHECKING:
    from dgem_matrix.scoring.run import RunScores

__all__ = ["CASE_BUILDERS", "PROTOCOLS", "SUITE_KINDS", "accuracy_rule", "competitor_defaults", "known_answers"]

PROTOCOLS: dict[str, Protocol] = {"dgem": Dgem(), "systemone": SystemOne(), "openai": OpenAI(), "function": Function()}

SUITE_KINDS: dict[str, type[Suite]] = {
    "health": Health,
    "contract": Contract,
    "dgem": ChatRouteDecisions,
    "systemone": SystemOneDecisions,
    "labelled": SystemOneDecisions,
    "golden": Golden,
    "probes": Probes,
    "latency": Latency,
    "adapter_probes": AdapterProbes,
    "kit_compat": Kit,
}


def _generated(name: str, sources: Sources) -> list[Case]:
    return (GENERATED | SERVING)[name]()


CASE_BUILDERS: dict[str, Callable[[Sources], list[Case]]] = BUILDERS | {
    name: partial(_generated, name) for name in GENERATED | SERVING
}


def accuracy_rule(name: str) -> Callable[[RunScores, list[str], str], tuple[Finding | None, dict[str, Finding]]]:
    """It takes a candidate's scored suites, and gives a finding on the tier and one on each that it could compare."""
    from dgem_matrix.dgem import rule_v2  # both import polars
    from dgem_matrix.gates import rule_v3

    return rule_v2.check_accuracy if name == "v2" else rule_v3.check_accuracy
