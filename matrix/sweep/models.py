"""The models of a sweep, from `--target` and from a config file. No message here repeats a URL."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from dgem_matrix import inputs, limits
from dgem_matrix.client.target import Target, parse_target
from dgem_matrix.definition.model import NAME_PATTERN, Name, Strict
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.syntax.yaml_text import line_of

COLUMNS = ("case_id", "class")  # of matrix.csv, beside one for each model
_ADAPTER = r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*"
_NOT_PARAMETERS = ("messages", "model", "stream", "n")


def check_parameters(parameters: Json) -> Json:
    for name in _NOT_PARAMETERS:
        if name in parameters:
            raise ValueError(f"{name!r} is no parameter to set: a trial is one whole answer of one model to one case")
    return parameters


Parameters = Annotated[Json, AfterValidator(check_parameters)]


@dataclass(frozen=True)
class Model:
    """Either `target` or `adapter` is set."""

    name: str
    model: str | None = None
    parameters: Json = field(default_factory=dict)
    rpm: float | None = None
    target: Target | None = None
    adapter: str | None = None
    key_env: str | None = None


class _Lazy(Strict):
    model_config = ConfigDict(defer_build=True)  # most sweeps read no config file


class AdapterOptions(_Lazy):
    model: str | None = Field(None, min_length=1)
    key_env: str | None = None
    rpm: float | None = Field(None, gt=0)


class ModelConfig(AdapterOptions):
    url: str | None = None
    adapter: str | None = None
    parameters: Parameters = {}

    @model_validator(mode="after")
    def _one_way_to_ask(self) -> Self:
        if (self.url is None) == (self.adapter is None):
            raise ValueError("takes either `url` or `adapter`")
        if self.adapter is not None and not re.fullmatch(_ADAPTER, self.adapter):
            raise ValueError("`adapter` is written module:function")
        return self


class Config(_Lazy):
    parameters: Parameters = {}  # for every model that does not set its own
    models: dict[Name, ModelConfig] = Field(min_length=1)


def _served(target: Target, parameters: Json) -> Model:
    if not target.is_openai:
        raise InputError(f"target {target.name}: a sweep needs free text, which only protocol=openai gives")
    options = target.options
    length = {"max_tokens": options.max_tokens} if options.max_tokens else {}
    return Model(target.name, options.model, parameters | length, options.rpm, target)


def parse_model(text: str) -> Model:
    """`name=URL[#options]` or `name=module:function[#options]`."""
    name, _, rest = (part.strip() for part in text.partition("="))
    place, _, fragment = rest.partition("#")
    if not (re.fullmatch(_ADAPTER, place) and re.fullmatch(NAME_PATTERN, name)):
        return _served(parse_target(text, "openai"), {})
    options = parse_target(f"{name}=http://adapter#{fragment}", "openai").options  # options are written alike
    given = options.model_dump(exclude_unset=True, exclude={"protocol"})
    if not given.keys() <= AdapterOptions.model_fields.keys():
        raise InputError(f"target {name}: an adapter's options are {', '.join(AdapterOptions.model_fields)}")
    return Model(name, adapter=place, **given)


class _JsonScalars(yaml.SafeLoader):
    """Types plain scalars as JSON does, so that `1e-3` is a number and a stop word `no` stays a word."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


_JsonScalars.add_constructor("!json", lambda _, node: json.loads(str(node.value).lower().replace("~", "null")))
_JsonScalars.add_constructor("!float", lambda _, node: float(node.value))
for _tag, _pattern in {
    "!json": r"(?i)(true|false|null|~|-?(0|[1-9][0-9]*))$",
    "!float": r"(?i)-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?$",
    "tag:yaml.org,2002:merge": r"<<$",
}.items():
    _JsonScalars.add_implicit_resolver(_tag, re.compile(_pattern), None)


def _typed_parameters(path: Path, config: Config) -> list[Json]:
    """The file's own, then each model's. `read_document` leaves YAML's scalars as text, but a server wants numbers."""
    if path.suffix.lower() == ".json":
        return [config.parameters, *(model.parameters for model in config.models.values())]
    try:
        typed = yaml.load(inputs.read_text(path, limits.MATRIX_FILE_BYTES), _JsonScalars)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error.problem}") from None
    models = {str(name): model for name, model in typed["models"].items()}
    return [json.loads(json.dumps(part.get("parameters", {}))) for part in (typed, *models.values())]


def read_config(path: Path) -> list[Model]:
    config = inputs.read_document(path, Config, limits.MATRIX_FILE_BYTES)
    shared, *own = _typed_parameters(path, config)
    models = []
    for (name, entry), parameters in zip(config.models.items(), own, strict=True):
        options = entry.model_dump(include=set(AdapterOptions.model_fields), exclude_none=True)
        if entry.adapter:
            models.append(Model(name, parameters=shared | parameters, adapter=entry.adapter, **options))
            continue
        try:
            target = parse_target(f"{name}={entry.url}", "openai")
            target = replace(target, options=target.options.model_copy(update=options))
            models.append(_served(target, shared | parameters))
        except InputError as error:
            line = line_of(inputs.read_text(path, limits.MATRIX_FILE_BYTES), ("models", name, "url"))
            raise InputError(f"{path}:{line}: {error}") from None
    return models


def check_names(models: Sequence[Model]) -> None:
    if not models:
        raise InputError("name the models with --target NAME=URL, or in a --config file")
    for name, count in Counter(model.name for model in models).items():
        if name.lower() in COLUMNS:
            raise InputError(f"a model cannot be named {name}: matrix.csv has a column of that name")
        if count > 1:
            raise InputError(f"two models are named {name}; give each its own name")
