"""A run, checked and laid out in steps before anything is sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases.digest import case_digest, request_digest
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading, templates_of
from dgem_matrix.checks.grader import Grader
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import AdaptiveSlots, Slots
from dgem_matrix.client.target import Target
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.definition.base import Tier
from dgem_matrix.definition.model import Matrix
from dgem_matrix.definition.suite import Suite
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.engine.choice import choose_matrix
from dgem_matrix.engine.graders import add_graders, require_checks
from dgem_matrix.engine.pairing import paired
from dgem_matrix.engine.pinning import pin, pinned_suites, unfinished
from dgem_matrix.engine.sampling import Quick, Sampler
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.sides import Recorded, open_recorded
from dgem_matrix.engine.targets import with_flags
from dgem_matrix.errors import InputError, before_any_request
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.redact import Redactor
from dgem_matrix.registry import SUITE_KINDS
from dgem_matrix.store.directory import MANIFEST
from dgem_matrix.store.ledger import SWEEP_SUITE, load_ledger
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Mode, Step
from dgem_matrix.store.recording import Recording, recording_in, recording_of
from dgem_matrix.store.reference import PINNED, Reference, read_reference

_SWEEP_COLUMNS = ("case_id", "class")  # of matrix.csv, beside one for each model


@dataclass
class Plan:
    settings: RunSettings
    matrix: Matrix
    tier: Tier
    cases: dict[str, list[Case]]  # every selected suite, in the tier's order
    sources: Sources
    targets: dict[str, Target]  # those that are asked
    names: list[str]  # with those that are recorded, in the order given
    recordings: dict[str, Recording] = field(default_factory=dict)  # paired with `cases`; a reference is under PINNED
    clients: dict[str, str] = field(default_factory=dict)  # by suite, if another program could ask it
    graders: dict[str, Grader] = field(default_factory=dict)  # by suite
    reference: Reference | None = None  # the run's copy
    policy: RetryPolicy = field(default_factory=RetryPolicy.from_environment)
    redactor: Redactor = field(default_factory=Redactor)

    @property
    def mode(self) -> Mode:
        return "gate" if self.settings.command in ("run", "compare") else self.settings.command

    @property
    def mends_gaps(self) -> bool:
        """With no verdict, a request that failed in transport is no evidence, and a resumed run asks it again."""
        return self.mode != "gate"

    @property
    def baseline(self) -> str | None:
        return PINNED if self.reference else self.settings.baseline

    @property
    def left_out(self) -> list[str]:
        return [name for name in self.matrix.tiers[self.tier] if name not in self.cases]

    @cached_property
    def case_digests(self) -> dict[str, str]:
        """A sweep's leave out the checks, which may be mended between its attempts."""
        if self.mode == "sweep":
            return {
                SWEEP_SUITE: fingerprint(sorted((case.id, request_digest(case)) for case in self.cases[SWEEP_SUITE]))
            }
        return {name: case_digest(cases) for name, cases in self.cases.items() if cases}

    def concurrency(self, target: Target) -> int:
        if target.is_competitor:
            return 1 if target.one_at_a_time else self.settings.competitor_workers
        return self.settings.workers or 8 if self.mode == "sweep" else 2 * (self.settings.workers or 4)

    def slots_for(self, target: Target) -> Slots:
        adapts = target.protocol.batches and not (self.settings.workers or target.is_competitor)
        return AdaptiveSlots(self.settings.timeout, self.policy.backoff) if adapts else Slots(self.concurrency(target))

    def server_of(self, target: Target) -> str:
        """Targets with the same one share their slots."""
        return target.name if self.mode == "sweep" else target.base

    def not_applicable(self, target: Target) -> dict[str, str]:
        reasons = {}
        for name, cases in self.cases.items():
            suite = self.matrix.suites[name]
            if target.is_competitor and type(suite) not in map(SUITE_KINDS.get, self.matrix.competitor_kinds):
                reasons[name] = "not run on competitors"
            elif reason := suite.unfit_for(target):
                reasons[name] = reason
            elif not target.takes_images and any(case.images for case in cases):
                reasons[name] = "needs images; a target that can see takes #images=yes"
        return reasons

    @cached_property
    def sampler(self) -> Sampler:
        return Quick(self) if self.settings.quick else Sampler(self)

    @cached_property
    def steps(self) -> list[Step]:
        """Repeats outermost, so that a passing disturbance does not hit every repeat of one suite."""
        skipped = {name: self.not_applicable(target) for name, target in self.targets.items()}
        steps = (
            Step(name, target, run, order)
            for name in self.cases
            for target in self.targets
            if name not in skipped[target]
            for run, order in self.matrix.suites[name].repeats(self.tier)
        )
        return sorted(filter(self.sampler.takes, steps), key=lambda step: step.run)

    def own_requests(self, steps: Iterable[Step]) -> set[str]:
        """What those of the steps need that send requests of our own wording, and so follow a handshake."""
        return {self.suite(step).needs for step in steps} - {"chat", "health"}

    def suite(self, step: Step) -> Suite:
        return self.matrix.suites[step.suite]


def _tier(settings: RunSettings, matrix: Matrix, default: str | None) -> Tier:
    if (wanted := settings.tier or default) is None:
        raise InputError(f"--tier is needed: matrix {matrix.version} has {', '.join(matrix.tiers)}")
    tier = next((tier for tier in matrix.tiers if tier == wanted.upper()), None)
    if wanted.lower() == "t-cal":
        raise InputError("T-cal sends no request: `dgem-matrix report RUN_DIR` gives a recorded run's calibration")
    if tier is None:
        raise InputError(f"matrix {matrix.version} has no tier {wanted!r}; it has {', '.join(matrix.tiers)}")
    if tier in matrix.confirm_required and not settings.confirm:
        raise InputError(f"{tier} is long and reads held-out sets, so it runs only with --confirm")
    return tier


def _check_names(sides: Sequence[Target | Recorded], settings: RunSettings) -> None:
    names, baseline = [side.name for side in sides], settings.baseline
    if not names:
        raise InputError("no target: give --target name=URL or a --config file, or set MATRIX_TARGETS")
    if len({name.lower() for name in names}) < len(names):  # some file systems ignore letter case
        raise InputError(f"two targets have the same name: {', '.join(names)}")
    ours = [side.name for side in sides if isinstance(side, Recorded) or not side.is_competitor]
    if not ours:
        raise InputError("competitors need a --target to be compared with")
    if baseline is not None and baseline not in ours:
        raise InputError(f"--baseline takes the name of a target: {', '.join(ours)}")
    if names == [baseline]:
        raise InputError(
            f"{baseline} is the baseline and there is no other target to judge; add one, or drop --baseline"
        )
    if settings.command == "record" and isinstance(sides[0], Recorded):
        raise InputError("record takes a live target, and this is a run directory")
    if settings.command == "sweep" and (taken := next((one for one in names if one.lower() in _SWEEP_COLUMNS), None)):
        raise InputError(f"a model cannot be named {taken}: matrix.csv has a column of that name")


def _selected(settings: RunSettings, listed: list[str]) -> list[str]:
    names = [name for name in listed if name in (settings.only or listed) and name not in settings.skip]
    if not names:
        hint = inputs.suggest(settings.only[0], listed) if settings.only and not settings.skip else ""
        raise InputError(f"--only and --skip leave none of the tier's suites{hint}: {', '.join(listed)}")
    return names


def _only_fragile(cases: list[Case], settings: RunSettings, earlier: str) -> list[Case]:
    fragile = load_ledger(Location(earlier)).ids("fragile")
    if not fragile:
        raise InputError(f"{earlier} has no fragile case, so there is nothing to ask again")
    if not (kept := [case for case in cases if case.id in fragile]):
        raise InputError(f"{settings.cases} holds none of the fragile cases of {earlier}")
    return kept


def _check_template(target: Target, suites: Iterable[list[Case]]) -> None:
    """On one case for each set of columns, so that a bad template is refused before any request."""
    asked = (case for cases in suites for case in cases if not case.is_probe)
    for variables in {tuple(case.variables): case.variables if case.is_chat else {} for case in asked}.values():
        wrap([{"role": "user", "content": ""}], target.prompt, None, variables)


def _add_reference(plan: Plan, place: str) -> None:
    with before_any_request():
        is_run = not Path(place).is_file() and (Location(place.partition("#target=")[0]) / MANIFEST).exists()
    reference = pin([open_recorded(PINNED, place)], ignore_published=True) if is_run else read_reference(place)
    plan.recordings[PINNED] = recording = paired(recording_of(reference), plan, PINNED, place)
    update = {
        "format": "dgem.matrix.reference/v2",
        "source": recording.target.source,
        "suites": pinned_suites(recording, plan.matrix),
    }
    plan.reference = reference.model_copy(update=update)


def make_plan(settings: RunSettings, sides: Sequence[Target | Recorded], draw: bool = True) -> Plan:
    """`draw=False` draws no image and calls no grader, for a plan that is only shown."""
    if settings.command == "compare":
        settings = settings.model_copy(update={"baseline": sides[0].name})
    _check_names(sides, settings)
    targets = {side.name: with_flags(side, settings) for side in sides if isinstance(side, Target)}
    recorded = [side for side in sides if isinstance(side, Recorded)]
    templates = templates_of([*targets.values(), *(side.entry for side in recorded)])
    reading = Reading(templates=templates, has_grader=bool(settings.grader), sample=settings.sample)
    sources = Sources(settings.data_dir, settings.dgem_repo, draw=draw, reading=reading)
    chosen = choose_matrix(settings, list(targets.values()), recorded[-1].directory if recorded else None, reading)
    matrix, tier = chosen.matrix, _tier(settings, chosen.matrix, chosen.tier)
    cases = {
        name: chosen.cases.get(name) or build_cases(name, matrix.suites[name], chosen.file, sources)
        for name in _selected(settings, matrix.tiers[tier])
    }
    if settings.only_fragile:
        cases[SWEEP_SUITE] = _only_fragile(cases[SWEEP_SUITE], settings, settings.only_fragile)
    if (settings.quick or settings.reference) and matrix.rule != "v3":
        raise InputError(f"--quick and --reference need rule v3, and matrix {matrix.version} has rule {matrix.rule}")
    plan = Plan(settings, matrix, tier, cases, sources, targets, [side.name for side in sides])
    for target in targets.values():
        target.protocol.hide_secrets(target, plan.redactor)
        if settings.cases and (reason := plan.not_applicable(target).get(next(iter(chosen.cases)))):
            raise InputError(f"target {target.name} cannot be asked {settings.cases}: {reason}")
        _check_template(target, cases.values())
    add_graders(plan, from_recording=bool(recorded) and not settings.matrix)
    if plan.mode == "sweep":
        require_checks(cases[SWEEP_SUITE], settings.cases)
    if not draw:
        plan.graders = {}
    plan.clients = {name: client for name in cases if (client := matrix.suites[name].prepare(plan))}
    for side in recorded:
        if cause := unfinished(side.directory, side.entry.name):
            raise InputError(f"{side.directory.location} cannot be compared: {cause}")
        recording = recording_in(side.directory, side.entry)
        plan.recordings[side.name] = paired(recording, plan, side.name, str(side.directory.location))
    if settings.reference:
        _add_reference(plan, settings.reference)
    return plan
