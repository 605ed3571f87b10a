"""List an agent's tools and prompts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from .parts import (
    MCP_SERVER,
    NATIVE,
    contents_of,
    is_hosted,
    output_functions,
    server_name,
    team_of,
)
from .tools import the_world

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Survey
    from wmo_agent.guest.protocols import Tool as ListedTool


def survey(agent: Any) -> Survey:
    found: Survey = {"tools": [], "prompts": [], "refused": {}}
    for member in team_of(agent):
        found["prompts"].extend(_prompts(member))
        found["refused"].update(dict.fromkeys(_native_tools(member), NATIVE))
        for name, tool in contents_of(member):
            if isinstance(tool, AbstractToolset):
                found["refused"][server_name(tool)] = MCP_SERVER
            elif all(name != listed["name"] for listed in found["tools"]):
                function = getattr(tool, "function", None)
                found["tools"].append(
                    {"name": name, "description": tool.description or "", "function": function}
                )
        found["tools"].extend(_output_tools(member))
    return found


def _output_tools(agent: Any) -> Iterator[ListedTool]:
    for name, function, processor in output_functions(agent):
        if not the_world().has_no_effect(function):
            description = processor.object_def.description or ""
            yield {"name": name, "description": description, "function": function}


def _prompts(agent: Any) -> list[str]:
    instructions = [getattr(one, "instruction", one) for one in getattr(agent, "_instructions", ())]
    prompts = [*getattr(agent, "_system_prompts", ()), *instructions]
    return [prompt for prompt in prompts if isinstance(prompt, str)]


def _native_tools(agent: Any) -> list[str]:
    """One that the model lacks is never sent: a local tool takes its place."""
    tools = list(filter(is_hosted, agent.root_capability.get_native_tools()))
    if isinstance(agent.model, Model):
        supported = tuple(agent.model.profile.get("supported_native_tools", [object]))
        tools = [tool for tool in tools if isinstance(tool, supported)]
    return [tool.unique_id for tool in tools]
