"""What a caller asks of a run, as flags, keyword arguments or flow parameters. It never holds an address."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from dgem_matrix import inputs, limits
from dgem_matrix.cases.golden.prompt import read_prompt_text, read_template
from dgem_matrix.definition.base import Parameters, Strict
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, Template
from dgem_matrix.store.location import Location
from dgem_matrix.syntax.json_text import no_constant

_FOLDER_NAME = r"^\w[\w.+-]*$"


def _flag(default: Any, value: str | None, meaning: str, **limits: Any) -> Any:
    """`value` is what `--help` calls the flag's value; None for a switch."""
    return Field(default, title=value, description=meaning, **limits)


class RunSettings(Strict):
    command: Literal["run", "compare", "record", "sweep"] = "run"
    run_id: str | None = Field(None, pattern=_FOLDER_NAME, max_length=150)  # by default <date>-<label>
    matrix: str | None = None
    tier: str | None = _flag(None, "TIER", "T0, T1, T2 or TC")
    cases: Path | None = _flag(None, "FILE", "your own cases, in place of a matrix: JSONL, CSV or YAML")
    question: str | None = _flag(None, "TEXT", "what is asked of each text in a file of labelled examples")
    text_column: str | None = _flag(None, "NAME", "the column of --cases that holds the input")
    label_column: str | None = _flag(None, "NAME", "the column that holds each row's label, one of a fixed set")
    answer_column: str | None = _flag(None, "NAME", "the column that holds each row's own right answer")
    grader: str | None = _flag(None, "MODULE:FUNCTION", "your own check, called with each case and its response")
    sample: Annotated[int, Field(ge=1)] | Literal["all"] | None = _flag(
        None, "N|all", "how many requests of a log to replay (default 300)"
    )
    trials: int | None = _flag(None, "N", "how often each of --cases is asked (default 3)", ge=1, le=limits.RUNS)
    baseline: str | None = _flag(None, "NAME", "the target that the others are compared with")
    reference: str | None = _flag(None, "PLACE", "instead of a baseline: a run directory, or a file of `reference`")
    quick: bool = _flag(False, None, "stop once FAIL is certain, and repeat only the cases whose first answers differ")
    config: Path | None = _flag(None, "FILE", "targets with their parameters, prompts and limits: JSON or YAML")
    parameter: Parameters = _flag({}, "KEY=VALUE", "repeatable, for every target: temperature=0")
    prompt: str | None = _flag(None, "TEXT", "a template, with {input} or the names of columns in braces")
    prompt_file: Path | None = _flag(None, "FILE", "the same, from a file; JSON or YAML may hold a list of messages")
    system: str | None = _flag(None, "TEXT", "a system message")
    system_file: Path | None = _flag(None, "FILE", "the same, from a file")
    label: str | None = _flag(None, "TEXT", "the run id is <date>-<label>", pattern=_FOLDER_NAME, max_length=100)
    out_dir: str | None = _flag(None, "DIR", "a folder or gs://...; by default a new folder under benchmarks/")
    upload: str | None = _flag(None, "gs://BUCKET/PREFIX", "afterwards, copy the directory under this prefix")
    only: list[str] = _flag([], "SUITE", "run just these suites; the run is marked partial")
    skip: list[str] = _flag([], "SUITE", "leave these out; the run is marked partial")
    only_fragile: str | None = _flag(None, "DIR", "ask afresh just the cases that were fragile in that sweep")
    workers: int | None = _flag(
        None,
        "N",
        "twice N requests are in flight on a server, and in a sweep N on each model; by default 8, or as many as "
        "fill a chat server",
        ge=1,
        le=limits.WORKERS,
    )
    competitor_workers: int = _flag(4, "N", "requests in flight on a competitor", ge=1, le=limits.WORKERS)
    latency_n: int = _flag(100, "N", "timed requests for each latency mode", ge=1, le=100_000)
    timeout: float = _flag(300, "SECONDS", "for one request", gt=0)
    health_wait: float = _flag(600, "SECONDS", "for a server that is still loading", ge=0)
    data_dir: Path | None = _flag(None, "DIR", "local copies of datasets; by default DGEM_MATRIX_DATA")
    dgem: str | None = _flag(None, "PATH", "the dgem binary, or `none`; by default bin/dgem, then PATH, then none")
    dgem_repo: Path | None = _flag(None, "DIR", "a checkout of dgem; by default the working directory")
    confirm: bool = _flag(False, None, "needed for T2")
    resume: bool = _flag(False, None, "go on with an interrupted run, in --out-dir or the latest")
    fail_fast: bool = _flag(False, None, "stop at the first step that fails, with no report")
    log_json: bool = _flag(False, None, "print events as JSON lines on stdout")
    note: str = _flag("", "TEXT", "stored in the manifest")

    @field_validator("parameter", mode="before")
    @classmethod
    def _pairs(cls, given: object) -> object:
        if not isinstance(given, list):
            return given
        parameters: Json = {}
        for key, equals, text in (str(pair).partition("=") for pair in given):
            if not (key and equals):
                raise ValueError("is written KEY=VALUE, such as temperature=0")
            parameters[key] = text
            with suppress(ValueError):  # what is not JSON is text
                parameters[key] = json.loads(text, parse_constant=no_constant)
        return parameters

    @field_validator("out_dir", mode="before")
    @classmethod
    def _place(cls, value: object) -> object:
        return str(Location(value)) if value and isinstance(value, str | Path | Location) else value

    @field_validator("upload")
    @classmethod
    def _bucket(cls, value: str | None) -> str | None:
        if value and not Location(value).is_bucket:
            raise ValueError("takes gs://BUCKET/PREFIX")
        return value or None

    @field_validator("dgem")
    @classmethod
    def _executable(cls, value: str | None) -> str | None:
        if value and value != "none" and not shutil.which(value):
            raise ValueError(f"{value}: no such executable")
        return value

    @model_validator(mode="after")
    def _one_of_each_pair(self) -> Self:
        for pair in (
            ("prompt", "prompt_file"),
            ("system", "system_file"),
            ("matrix", "cases"),
            ("label_column", "answer_column"),
            ("baseline", "reference"),
        ):
            if all(getattr(self, name) for name in pair):
                raise ValueError("give --{} or --{}, not both".format(*(name.replace("_", "-") for name in pair)))
        return self

    @property
    def system_text(self) -> str | None:
        return read_prompt_text(self.system_file) if self.system_file else self.system

    @property
    def template(self) -> Template | None:
        return read_template(self.prompt_file) if self.prompt_file else self.prompt

    @property
    def columns(self) -> Json:
        """The keys that a suite around `--cases` gets."""
        return self.model_dump(include={"text_column", "label_column", "answer_column"}, exclude_none=True)

    @classmethod
    def from_flags(cls, flags: Mapping[str, object]) -> Self:
        given = {
            name: str(value) if isinstance(value, Path) else value for name, value in flags.items() if value is not None
        }
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            keys, cause = inputs.explain(error, cls)
            if keys and (flag := str(keys[0])) in cls.model_fields:
                cause = f"--{flag.replace('_', '-')}{cause.removeprefix(flag)}"
            raise InputError(cause) from None
