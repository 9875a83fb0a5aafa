"""How a case file is to be read, and what the reader then says that it took."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from dgem_matrix import inputs
from dgem_matrix.cases.golden.prompt import placeholders
from dgem_matrix.cases.tables import column_name
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Template, as_text
from dgem_matrix.text import some


class TwoReadings(InputError):
    """A file that could mean two things, so no other reader should take it in silence."""


@dataclass(frozen=True)
class Reading:
    text_column: str | None = None
    label_column: str | None = None
    answer_column: str | None = None
    templates: tuple[Template, ...] = ()  # the prompts and system messages that the cases will go into
    has_grader: bool = False
    sample: int | Literal["all"] | None = None
    said: list[str] = field(default_factory=list)

    @cached_property
    def roles(self) -> dict[str, str]:
        """The columns that flags name, each with the key of a chat case that it stands for."""
        flags = {"input": self.text_column, "label": self.label_column, "answer": self.answer_column}
        return {column_name(name): key for key, name in flags.items() if name}

    @cached_property
    def variables(self) -> set[str]:
        """The columns that templates name. One that holds the right answer is never filled in."""
        named = set().union(*map(placeholders, self.templates))
        answers = [name for name, key in self.roles.items() if key != "input"]
        return named - {"input", "answer", "expected", *CHECKS, *answers}

    def given(self, role: Literal["text", "label", "answer"], columns: Collection[str], place: str) -> str | None:
        """The column that a flag names."""
        if (name := getattr(self, f"{role}_column")) and column_name(name) not in columns:
            raise InputError(
                f"{place}: --{role}-column: there is no column {name!r}{inputs.suggest(name, columns)}; there are "
                f"{quoted(columns)}"
            )
        return column_name(name) if name else None

    def check_variables(self, columns: Collection[str], place: str) -> None:
        for name in self.variables - set(columns):
            if hint := inputs.suggest(name, columns, cutoff=0.8):
                raise InputError(f"{place}: the template has {{{name}}}, and there is no such column{hint}")

    def say(self, path: Path, text: str) -> None:
        self.said.append(f"{path.name}: {text}")


def quoted(names: Iterable[str]) -> str:
    return some([repr(name) for name in names], 8)


def as_variable(value: Any) -> str:
    """A number keeps its spelling, as in 9.50."""
    if value is None:
        return ""
    return str(value) if isinstance(value, float) else as_text(value)


def as_input(variables: Mapping[str, str]) -> str:
    """What stands for the input of a case that has only variables."""
    return "\n".join(text if len(variables) == 1 else f"{name}: {text}" for name, text in variables.items())


def templates_of(targets: Iterable[Any]) -> tuple[Template, ...]:
    """Of targets, live or recorded."""
    return tuple(template for target in targets for template in (target.prompt, target.system) if template)
