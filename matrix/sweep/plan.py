"""All that a sweep will ask, checked before any call."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from dgem_matrix import jsonio
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.client.credentials import hide
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.redact import Redactor
from dgem_matrix.store.location import Location
from dgem_matrix.sweep.adapters import Adapter, addresses, hide_secrets, load_adapter
from dgem_matrix.sweep.ledger import ModelEntry, Prompt, counted
from dgem_matrix.sweep.models import Model, check_names
from dgem_matrix.sweep.settings import SweepSettings
from dgem_matrix.sweep.store import load_ledger


@dataclass
class SweepPlan:
    settings: SweepSettings
    models: dict[str, Model]
    adapters: dict[str, Adapter]
    cases: list[Case]
    messages: dict[str, list[jsonio.Json]]  # by case, as they are sent
    redactor: Redactor
    policy: RetryPolicy

    @property
    def calls(self) -> int:
        return len(self.models) * len(self.cases) * self.settings.trials

    @property
    def size(self) -> str:
        factors = (len(self.models), "model"), (len(self.cases), "case"), (self.settings.trials, "trial")
        return f"{' x '.join(counted(*factor) for factor in factors)} = {counted(self.calls, 'call')}"

    def prompt(self) -> Prompt:
        texts = {"template": self.settings.prompt, "system": self.settings.system}
        return Prompt(**self.redactor.value(texts), fingerprint=jsonio.fingerprint(texts))

    def model_entry(self, model: Model) -> ModelEntry:
        address = model.target.base if model.target else " ".join(addresses(model))
        facts = {
            **self.redactor.value({"model": model.model, "parameters": model.parameters}),
            # One salt for all sweeps, so that any two can be compared.
            "address_digest": Target(model.name, address).address_digest("sweep") if address else None,
            "adapter": model.adapter,
            "adapter_digest": self.adapters[model.name].digest if model.adapter else None,
        }
        fingerprint = jsonio.fingerprint(json.dumps(facts, sort_keys=True))
        return ModelEntry(name=model.name, fingerprint=fingerprint, **facts)


def _only_fragile(cases: list[Case], settings: SweepSettings, earlier: str) -> list[Case]:
    fragile = load_ledger(Location(earlier)).ids("fragile")
    if not fragile:
        raise InputError(f"{earlier} has no fragile case, so there is nothing to ask again")
    if not (kept := [case for case in cases if case.id in fragile]):
        raise InputError(f"{settings.cases} holds none of the fragile cases of {earlier}")
    return kept


def make_plan(settings: SweepSettings, models: Sequence[Model]) -> SweepPlan:
    check_names(models)
    cases = read_golden(settings.cases)
    if settings.only_fragile:
        cases = _only_fragile(cases, settings, settings.only_fragile)
    messages = {case.id: wrap(case, settings.prompt, settings.system).state for case in cases}
    redactor, adapters = Redactor(), {}
    for model in models:
        if model.target:
            hide(model.target, redactor)
        else:
            adapters[model.name] = load_adapter(model, redactor)
            hide_secrets(model, redactor)
    named = {model.name: model for model in models}
    return SweepPlan(settings, named, adapters, cases, messages, redactor, RetryPolicy.from_environment())
