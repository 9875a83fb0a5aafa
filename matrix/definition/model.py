"""The shape of a matrix file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, model_validator

from dgem_matrix import inputs
from dgem_matrix.definition.base import Described, Name, Strict, Tier
from dgem_matrix.definition.suite import AnswerSuite, Suite

Share = Annotated[float, Field(ge=0, le=1)]


class Thresholds(Strict):
    agreement_margin_pp: float = Field(2.0, ge=0, le=100)
    mcnemar_p: Share = 0.01
    multilingual_min_accuracy: Share = 0.7
    latency_p50_ratio_review: float = Field(1.1, ge=1)
    latency_p50_ratio_fail: float = Field(1.25, ge=1)
    throughput_ratio_min: Share = 0.9
    order_net_flip_delta_review: Share = 0.05
    reference_slack_items_frac: Share = 0.02
    # Only rule v3 reads these. `pp` is percentage points.
    false_alarm_budget: float = Field(0.01, gt=0, le=0.2)
    tier_drop_pp: float = Field(0.75, ge=0, le=100)
    suite_drop_pp: float = Field(2.0, ge=0, le=100)
    review_drop_pp: float = Field(0.25, ge=0, le=100)
    large_drop_pp: float = Field(5.0, ge=0, le=100)
    doubt_drop_pp: float = Field(20.0, ge=0, le=100)
    uncompared_pp: float = Field(10.0, ge=0, le=100)
    confidence_shift_pp: float = Field(2.0, ge=0, le=100)
    floor_drop_pp: float = Field(25.0, ge=0, le=100)
    divergence_review: float = Field(0.005, ge=0)  # KL a token, on the probes of `serving`
    slower_ratio_review: float = Field(1.25, ge=1)  # on chat cases
    slower_ratio_fail: float = Field(3.0, ge=1)


class ReferenceRange(Strict):
    accuracy: tuple[Share, Share]
    runs: int | None = None
    n: int | None = None
    coverage: Share | None = None
    # exact: our requests are those that the range was measured on. binary: they are when the dgem binary sends them.
    # indicative: our wording differs, so the range is widened. reported: our items differ, so it is only shown.
    basis: Literal["exact", "binary", "indicative", "reported"] = "exact"


class ReferenceRanges(Strict):
    image: str = ""
    hardware: str = ""
    runs: Any = None
    note: str = ""
    suites: dict[str, ReferenceRange] = {}


def _of_its_kind(given: Any, info: ValidationInfo) -> Any:
    """The validation's context maps each `kind` to its class."""
    if not isinstance(given, dict):
        return given
    kinds: dict[str, type[Suite]] = info.context or {}
    if not isinstance(kind := given.get("kind"), str) or kind not in kinds:
        raise ValueError(f"`kind` is one of {', '.join(kinds)}{inputs.suggest(str(kind), kinds)}")
    return kinds[kind].model_validate(given)


class Matrix(Described):
    version: Name
    description: str = ""
    # dgem's own files of v1 and v2 name no rule.
    rule: Literal["v2", "v3"] = Field(
        default_factory=lambda fields: "v2" if fields.get("version") in ("v1", "v2") else "v3"
    )
    tiers: dict[Tier, Annotated[list[str], Field(min_length=1)]] = Field(min_length=1)
    confirm_required: list[Tier] = ["T2"]
    suites: dict[Name, Annotated[SerializeAsAny[Suite], BeforeValidator(_of_its_kind)]]
    excluded: dict[str, str] | list[str] = {}
    thresholds: Thresholds = Thresholds()
    reference: ReferenceRanges = ReferenceRanges()
    competitor_kinds: list[str] = ["systemone", "latency"]
    tc_note: str = ""

    @property
    def with_answers(self) -> dict[str, AnswerSuite]:
        return {name: suite for name, suite in self.suites.items() if isinstance(suite, AnswerSuite)}

    @property
    def scored(self) -> dict[str, AnswerSuite]:
        return {name: suite for name, suite in self.with_answers.items() if suite.accuracy}

    @property
    def paired(self) -> dict[str, AnswerSuite]:
        """The suites whose answers a later run is compared with, case by case."""
        return {name: suite for name, suite in self.with_answers.items() if suite.accuracy or suite.is_chat}

    @model_validator(mode="after")
    def _tiers_name_suites(self) -> Self:
        for tier, names in self.tiers.items():
            for name in names:
                if name not in self.suites:
                    raise ValueError(f"tier {tier} lists {name!r}, which is not under `suites`")
                if names.count(name) > 1:
                    raise ValueError(f"tier {tier} lists {name!r} twice; use `runs` for repeats")
                if self.suites[name].frozen and tier not in self.confirm_required:
                    raise ValueError(f"tier {tier} lists the frozen suite {name!r} but is not in `confirm_required`")
        return self
