"""Checks on the tools that a model calls."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from dgem_matrix.checks.base import Check, CheckResult, Filled, one_or_more, result_of
from dgem_matrix.checks.structure import lacking, schema_violation
from dgem_matrix.definition.base import Strict
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json, dig, listed_in
from dgem_matrix.response import Response, ToolCall
from dgem_matrix.syntax.json_text import no_constant
from dgem_matrix.text import shortened, some

if TYPE_CHECKING:
    from dgem_matrix.cases.model import Case

# As Hermes, Mistral, Llama, gpt-oss, DeepSeek, Kimi and Gemma write a call, or as bare JSON.
TOOL_MARKUP = re.compile(
    r"</?(?:tool_call|function_call|tool_use|toolcall)s?>|\[TOOL_CALLS\]|<function[= ]|<\|python_tag\|>|to=functions\."
    r"|<[|｜]tool[_▁]call|```tool_c"
    r'|\{\s*"name"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters)"\s*:'
)


class WantedCall(Strict):
    name: Filled
    arguments: Json = {}


def offered_tools(body: Json) -> dict[str, Any]:
    """The schema of each one's arguments, by its name."""
    functions = (dig(tool, "function") for tool in listed_in(body.get("tools")))
    return {str(dig(one, "name")): dig(one, "parameters") for one in functions if one}


def misfit(schema: Any, value: Any) -> str:
    """Against a schema of the request's own. One that we cannot apply is the server's to judge."""
    try:
        return schema_violation(schema, value) if isinstance(schema, dict) else ""
    except ValueError, GraderError:
        return ""


def arguments_of(call: ToolCall) -> Any:
    """Raises ValueError unless they are a JSON object."""
    try:
        arguments = json.loads(call.arguments.strip() or "{}", parse_constant=no_constant)
    except RecursionError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ValueError("not an object")
    return arguments


def call_fault(call: ToolCall, tools: Mapping[str, Any]) -> str:
    """What is wrong with it whatever was asked."""
    if tools and call.name not in tools:
        return f"{shortened(call.name)!r} is none of the request's tools"
    try:
        fault = misfit(tools.get(call.name), arguments_of(call))
    except ValueError:
        return f"the arguments of {call.name} are no JSON object: {shortened(call.arguments)}"
    return fault and f"the arguments of {call.name} break its schema: {fault}"


def _gap(wanted: Json, call: ToolCall) -> str | None:
    """What the call lacks of the wanted one: empty if nothing, and None if it is to another tool."""
    return lacking(wanted["arguments"], arguments_of(call), call.name) if call.name == wanted["name"] else None


def _can_pair(fits: list[list[bool]]) -> bool:
    """Whether each wanted call gets a call of its own, by augmenting paths (Kuhn 1955)."""
    owners: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for made, does_fit in enumerate(fits[wanted]):
            if does_fit and made not in tried:
                tried.add(made)
                if made not in owners or place(owners[made], tried):
                    owners[made] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in range(len(fits)))


class ToolCalls(Check):
    shape = Annotated[
        list[WantedCall], one_or_more(WantedCall), AfterValidator(lambda calls: [one.model_dump() for one in calls])
    ]

    def _fault(self, case: Case, calls: list[ToolCall]) -> str:
        tools = offered_tools(case.body)
        if fault := next(filter(None, (call_fault(call, tools) for call in calls)), ""):
            return fault
        if sorted(call.name for call in calls) != sorted(wanted["name"] for wanted in self.value):
            return f"called {some([call.name for call in calls]) or 'no tool'}"
        gaps = [[_gap(wanted, call) for call in calls] for wanted in self.value]
        if _can_pair([[gap == "" for gap in row] for row in gaps]):
            return ""
        unmet = [row for row in gaps if "" not in row]
        return next(filter(None, unmet[0])) if unmet else "one call stands for two"

    def grade(self, case: Case, response: Response) -> Iterator[CheckResult]:
        names = ", ".join(wanted["name"] for wanted in self.value) or "none"
        fault = self._fault(case, response.tool_calls)
        if TOOL_MARKUP.search(response.answer) and (fault or not self.value):
            fault = "a call is written as text"
        yield result_of(f"tool_calls {names}", fault)
