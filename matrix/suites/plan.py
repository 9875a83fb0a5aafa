"""A run, checked and laid out in steps before anything is sent."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from dgem_matrix import inputs
from dgem_matrix.cases.catalog import build_cases
from dgem_matrix.cases.digest import case_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.sources import Sources
from dgem_matrix.cases.vision import ensure_in_checkout
from dgem_matrix.client.credentials import hide
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.target import Target
from dgem_matrix.definition.loader import load_matrix, matrix_path
from dgem_matrix.definition.model import Matrix, Tier
from dgem_matrix.errors import InputError
from dgem_matrix.redact import Redactor
from dgem_matrix.store.manifest import Step
from dgem_matrix.store.reference import Reference, read_reference
from dgem_matrix.suites.settings import RunSettings

KINDS = {  # of suite that each protocol can run
    "dgem": ("health", "contract", "dgem", "systemone", "latency", "adapter_probes", "kit_compat"),
    "systemone": ("systemone", "latency"),
    "openai": ("health", "dgem", "systemone", "golden", "latency"),
}


@dataclass
class Plan:
    settings: RunSettings
    matrix: Matrix
    tier: Tier
    targets: dict[str, Target]
    cases: dict[str, list[Case]]  # every selected suite, in the tier's order
    sources: Sources
    policy: RetryPolicy
    binary: Path | None
    reference: Reference | None = None
    redactor: Redactor = field(default_factory=Redactor)

    @property
    def label(self) -> str:
        return self.settings.label or self.tier.lower()

    @property
    def left_out(self) -> list[str]:
        return [name for name in self.matrix.tiers[self.tier] if name not in self.cases]

    @property
    def checkout(self) -> Path:
        return self.settings.dgem_repo or Path()

    @property
    def clients(self) -> dict[str, Literal["binary", "own"]]:
        suites = (name for name in self.cases if self.matrix.suites[name].can_use_binary)
        used = self.binary and any(target.is_dgem for target in self.targets.values())
        return dict.fromkeys(suites, "binary" if used else "own")

    def width(self, target: Target) -> int:
        """Requests in flight."""
        if target.is_competitor:
            return 1 if target.one_at_a_time else self.settings.competitor_workers
        return 2 * self.settings.workers

    def not_applicable(self, target: Target) -> dict[str, str]:
        reasons = {}
        for name, cases in self.cases.items():
            kind = self.matrix.suites[name].kind
            if target.is_competitor and kind not in self.matrix.competitor_kinds:
                reasons[name] = "not run on competitors"
            elif kind not in KINDS[target.options.protocol]:
                needed = "an openai target" if kind == "golden" else "a dgem server"
                reasons[name] = f"needs {needed}, and the protocol is {target.options.protocol}"
            elif kind == "latency" and target.options.rpm:
                reasons[name] = "its rate limit would be timed"
            elif not target.takes_images and any(case.images for case in cases):
                reasons[name] = "needs images; a target that can see takes #images=yes"
        return reasons

    @cached_property
    def case_digests(self) -> dict[str, str]:
        return {name: case_digest(cases) for name, cases in self.cases.items() if cases}

    def runs(self, name: str) -> int:
        """A quick run repeats single cases, which only a scored suite that we ask ourselves can do."""
        suite = self.matrix.suites[name]
        by_case = suite.accuracy and not suite.permutes and not (suite.args and self.binary)
        return 1 if self.settings.quick and not by_case else suite.runs_in(self.tier)

    def _repeats(self, suite: str, target: str, skipped: dict[str, dict[str, str]]) -> bool:
        """A quick run's repeats serve a comparison, so without one there are none."""
        baseline = self.settings.baseline
        compared = self.reference or (baseline and suite not in skipped[baseline])
        return not self.settings.quick or bool(compared and not self.targets[target].is_competitor)

    @cached_property
    def steps(self) -> list[Step]:
        """Repeats outermost, so that a passing disturbance does not hit every repeat of one suite."""
        suites = {name: self.matrix.suites[name] for name in self.cases}
        skipped = {name: self.not_applicable(target) for name, target in self.targets.items()}
        return [
            Step(name, target, run, perm)
            for run in range(1, max(map(self.runs, suites)) + 1)
            for name, suite in suites.items()
            if run <= self.runs(name)
            for target in self.targets
            if name not in skipped[target] and (run == 1 or self._repeats(name, target, skipped))
            for perm in suite.permutes or (None,)
        ]

    def kind(self, step: Step) -> str:
        return self.matrix.suites[step.suite].kind


def _tier(settings: RunSettings, matrix: Matrix) -> Tier:
    tier = next((tier for tier in matrix.tiers if tier == settings.tier.upper()), None)
    if settings.tier.lower() == "t-cal":
        raise InputError("T-cal sends no request: `dgem-matrix report RUN_DIR` gives a recorded run's calibration")
    if tier is None:
        raise InputError(f"matrix {matrix.version} has no tier {settings.tier!r}; it has {', '.join(matrix.tiers)}")
    if tier in matrix.confirm_required and not settings.confirm:
        raise InputError(f"{tier} is long and reads held-out sets, so it runs only with --confirm")
    return tier


def _by_name(targets: Sequence[Target], baseline: str | None) -> dict[str, Target]:
    names = [target.name for target in targets]
    if not names:
        raise InputError("no target: give --target name=URL, or set MATRIX_TARGETS")
    if len({name.lower() for name in names}) < len(names):  # some file systems ignore letter case
        raise InputError(f"two targets have the same name: {', '.join(names)}")
    ours = [target.name for target in targets if not target.is_competitor]
    if not ours:
        raise InputError("competitors need a --target to be compared with")
    if baseline is not None and baseline not in ours:
        raise InputError(f"--baseline takes the name of a target: {', '.join(ours)}")
    if names == [baseline]:
        raise InputError(
            f"{baseline} is the baseline and there is no other target to judge; add one, or drop --baseline"
        )
    return dict(zip(names, targets, strict=True))


def _selected(settings: RunSettings, listed: list[str]) -> list[str]:
    names = [name for name in listed if name in (settings.only or listed) and name not in settings.skip]
    if not names:
        hint = inputs.suggest(settings.only[0], listed) if settings.only and not settings.skip else ""
        raise InputError(f"--only and --skip leave none of the tier's suites{hint}: {', '.join(listed)}")
    return names


def _binary(settings: RunSettings) -> Path | None:
    if settings.dgem == "none":
        return None
    if settings.dgem and not shutil.which(settings.dgem):
        raise InputError(f"--dgem {settings.dgem}: no such executable")
    built = (settings.dgem_repo or Path()).absolute() / "bin" / "dgem"
    found = shutil.which(settings.dgem or built) or shutil.which("dgem")
    return Path(found).absolute() if found else None


def _pinned(plan: Plan, location: str) -> Reference:
    """The part of a reference that this run is paired with."""
    if plan.settings.baseline:
        raise InputError("give --baseline or --reference, not both")
    reference, suites = read_reference(location), {}
    skipped = [plan.not_applicable(target) for target in plan.targets.values() if not target.is_competitor]
    for name in plan.cases:
        if not plan.matrix.suites[name].accuracy or all(name in suites_of_one for suites_of_one in skipped):
            continue
        if (pinned := reference.suites.get(name)) is None:
            raise InputError(f"{location} has no answers to {name}; make it from runs of {plan.tier}")
        if pinned.case_digest != plan.case_digests[name]:
            raise InputError(f"{location} was made with other cases or wording in {name}; make a new reference")
        if pinned.client != plan.clients.get(name):
            how = "through" if pinned.client == "binary" else "without"
            raise InputError(f"{location} asked {name} {how} the dgem binary, whose wording differs from our client's")
        wanted = sum(sum(one.expected is not None for one in case.questions) or 1 for case in plan.cases[name])
        held = min(len({str(row.get("id")) for row in rows if "status" in row}) for rows in pinned.runs)
        if held < (0.9 * wanted if pinned.client == "binary" else wanted):  # the binary's failed rows have no id
            raise InputError(f"{location} is damaged: it has {held} of the {wanted} answers to {name}")
        suites[name] = pinned
    return reference.model_copy(update={"suites": suites})


def make_plan(settings: RunSettings, targets: Sequence[Target], draw: bool = True) -> Plan:
    """`draw=False` leaves images undrawn, for a plan that is only shown."""
    matrix = load_matrix(settings.matrix)
    tier = _tier(settings, matrix)
    by_name = _by_name(targets, settings.baseline)
    sources = Sources(settings.data_dir, settings.dgem_repo, draw=draw)
    cases = {
        name: build_cases(name, matrix.suites[name], matrix_path(settings.matrix), sources)
        for name in _selected(settings, matrix.tiers[tier])
    }
    plan = Plan(settings, matrix, tier, by_name, cases, sources, RetryPolicy.from_environment(), _binary(settings))
    if (settings.quick or settings.reference) and matrix.rule != "v3":
        raise InputError(f"--quick and --reference need rule v3, and matrix {matrix.version} has rule {matrix.rule}")
    if settings.reference:
        plan.reference = _pinned(plan, settings.reference)
    if draw and plan.binary and any("bench-vision" in (matrix.suites[name].args or ()) for name in cases):
        ensure_in_checkout(plan.checkout)
    for target in targets:
        hide(target, plan.redactor)
    return plan
