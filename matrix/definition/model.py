"""The shape of a matrix file."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dgem_matrix import limits

Tier = Literal["T0", "T1", "T2", "TC"]
Kind = Literal["health", "contract", "dgem", "systemone", "golden", "latency", "adapter_probes", "kit_compat"]
Permutation = Literal["none", "none2", "random", "reverse"]
Rule = Literal["v2", "v3"]
TIERS: tuple[Tier, ...] = get_args(Tier)

# Names become parts of file names, joined by two underscores.
NAME_PATTERN = r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]
Runs = Annotated[int, Field(ge=1, le=limits.RUNS)]
Share = Annotated[float, Field(ge=0, le=1)]
_KINDS_WITH_CASES = ("dgem", "systemone", "golden")
_MAY_BE_EMPTY = ("description", "excluded", "thresholds", "reference")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class _Described(Strict):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """In YAML, a section whose lines are all commented out is null."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in _MAY_BE_EMPTY}


def _is_scored(suite: dict[str, Any]) -> bool:
    """Built-in cases that are permuted or summarised have gates of their own."""
    has_own_gate = not suite.get("file") and (suite.get("permutes") or suite.get("summary"))
    return suite.get("kind") in _KINDS_WITH_CASES and not has_own_gate


class Suite(_Described):
    kind: Kind
    description: str = ""
    file: str | None = Field(None, description="A case file, relative to the matrix file")
    question: str | None = Field(None, description="What is asked of each text in a CSV file of labelled examples")
    system: str | None = Field(None, description="Of a golden suite: a system message")
    prompt: str | None = Field(None, description="Of a golden suite: a template around {input}")
    cases: str | None = Field(None, description="A built-in case builder; by default the one named like the suite")
    args: list[str] | None = Field(None, description="The dgem command that runs this suite when the binary is there")
    via: Literal["adapter"] | None = Field(None, description="Split wide choices into brackets for a dgem server")
    runs: Runs | dict[Tier, Runs] = Field(1, description="Repeats, in all tiers or by tier")
    n: int | None = Field(None, description="Informative: the number of items")
    permutes: list[Permutation] | None = Field(None, description="Ask once in each of these option orders")
    frozen: bool = Field(False, description="A held-out set: only in tiers that need --confirm, shown by id only")
    subsets: str | None = Field(None, description="What a subset is, such as `language`; the report lists each")
    subset_floor: bool = Field(False, description="Gate on every subset reaching multilingual_min_accuracy")
    temperature: float = Field(1.0, gt=0, description="Applied by the adapter to each choice's probabilities")
    summary: Literal["boxes", "panel"] | None = Field(None, description="Two headline figures, reported but not gated")
    accuracy: bool = Field(
        default_factory=_is_scored, description="Score each answer and gate on the result; by default, if it has labels"
    )
    reports: list[Literal["oos_rate", "yes_bias", "coupling"]] = Field([], description="Further figures, not gated")
    gate_prefix: str | None = Field(None, description="Starts the names of a probe suite's ungated findings")

    @property
    def has_cases(self) -> bool:
        return self.kind in _KINDS_WITH_CASES

    @property
    def can_use_binary(self) -> bool:
        return bool(self.args or self.via) or self.kind in ("adapter_probes", "kit_compat")

    def runs_in(self, tier: Tier) -> int:
        if not self.has_cases:
            return 1
        return self.runs if isinstance(self.runs, int) else self.runs.get(tier, 1)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.file and self.cases:
            raise ValueError("give `file` or `cases`, not both")
        if self.kind == "golden" and (not self.file or self.via or self.permutes or self.summary):
            raise ValueError("a golden suite needs a `file`, and takes no `via`, `permutes` or `summary`")
        if self.kind != "golden" and (self.system or self.prompt):
            raise ValueError("`system` and `prompt` are for a suite of kind golden")
        if self.question and (self.kind == "golden" or not self.file):
            raise ValueError("`question` is for a `file` of labelled examples")
        if self.args and (self.kind != "dgem" or self.file or not self.args[0].startswith("bench-")):
            raise ValueError("`args` is a bench-* command of the dgem binary, for a suite of kind dgem with no `file`")
        if not self.has_cases and (self.file or self.accuracy or self.permutes):
            raise ValueError(f"a suite of kind {self.kind} takes no `file`, `accuracy` or `permutes`")
        return self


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


class Matrix(_Described):
    version: Name
    description: str = ""
    # dgem's own files of v1 and v2 name no rule.
    rule: Rule = Field(default_factory=lambda fields: "v2" if fields.get("version") in ("v1", "v2") else "v3")
    tiers: dict[Tier, Annotated[list[str], Field(min_length=1)]] = Field(min_length=1)
    confirm_required: list[Tier] = ["T2"]
    suites: dict[Name, Suite]
    excluded: dict[str, str] | list[str] = {}
    thresholds: Thresholds = Thresholds()
    reference: ReferenceRanges = ReferenceRanges()
    competitor_kinds: list[Kind] = ["systemone", "latency"]
    tc_note: str = ""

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
