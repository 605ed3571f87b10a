"""Which tools a model may call, as either of OpenAI's APIs says it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from wmo_agent.gateway.bodies import Function, chosen, unsupported_tool
from wmo_core import Json, ToolSpec


class Choice(BaseModel):
    """One tool, or a list of allowed ones. Chat Completions nests what Responses keeps flat."""

    type: str = "allowed_tools"
    name: str = ""
    function: Function | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: list["Choice"] = []
    allowed_tools: "Choice | None" = None

    def tool_name(self) -> str:
        return self.function.name if self.function else self.name


ToolChoice = Choice | Literal["auto", "required", "none"] | None


@dataclass(frozen=True)
class Offer:
    """The parts of a `ChatRequest` that are about its tools."""

    tools: list[ToolSpec]
    required: bool
    settings: Json


def offer(functions: list[Function], choice: ToolChoice, parallel: bool | None) -> Offer:
    if isinstance(choice, Choice) and choice.type == "allowed_tools":
        allowed = choice.allowed_tools or choice
        names = {tool.tool_name() for tool in allowed.tools}
        functions = [function for function in functions if function.name in names]
        choice = allowed.mode
    if isinstance(choice, Choice) and choice.type != "function":
        raise unsupported_tool(choice.type)
    if not functions:
        return Offer([], False, {})
    named = choice.tool_name() if isinstance(choice, Choice) else None
    settings = chosen(
        call_tool=named,
        call_no_tool=True if choice == "none" else None,
        parallel_tool_calls=False if parallel is False else None,
        strict_tools=[function.name for function in functions if function.strict],
    )
    required = named is not None or choice == "required"
    return Offer([function.spec() for function in functions], required, settings)
