"""Find what an agent is made of, without running it."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_ai import Tool, _output, toolsets
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, WrapperToolset

MCP_SERVER = "an MCP server, which would have to be started or dialled"
NATIVE = "a native tool, which the model's provider runs"


def is_mcp(cls: type) -> bool:
    return any(base.__module__ == "pydantic_ai.mcp" for base in cls.__mro__)


def server_name(toolset: AbstractToolset[Any]) -> str:
    return toolset.id or type(toolset).__name__


def choices_of(processor: Any) -> dict[object, Any]:
    return getattr(processor, "_choice_values", None) or {}


def own_name(function: Callable[..., Any]) -> str:
    """What a function is called where no tool names it, as in native and prompted output."""
    if isinstance(function, functools.partial):
        return own_name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def is_hosted(tool: Any) -> bool:
    """Every agent has a tool search, which only finds its own tools."""
    return getattr(tool, "kind", "tool_search") != "tool_search"


def is_agent(value: object) -> bool:
    return isinstance(value, AbstractAgent)


def output_functions(agent: Any) -> Iterator[tuple[str, Callable[..., Any], Any]]:
    """Each function that the model can call as its output, with its name and its processor."""
    for tool_name, processor in _output_processors(agent):
        functions = [value for value in choices_of(processor).values() if callable(value)]
        if processor._function_schema:
            functions.append(processor._function_schema.function)
        for function in functions:
            yield tool_name or own_name(function), function, processor


def _output_processors(agent: Any) -> list[tuple[str | None, Any]]:
    """Each structured output, with the name of its tool if it has one."""
    schema = getattr(agent, "_output_schema", None)
    if schema is None:
        return []
    if schema.toolset:
        return list(schema.toolset.processors.items())
    if isinstance(schema.text_processor, _output.UnionOutputProcessor):
        return [(None, member) for member in schema.text_processor._processors.values()]
    if isinstance(schema.text_processor, _output.ObjectOutputProcessor):
        return [(None, schema.text_processor)]
    return []


def contents_of(holder: object) -> Iterator[tuple[str, Any]]:
    """Each tool, external tool's definition and MCP server, by the name that the model sees."""
    if isinstance(holder, Tool):
        yield holder.name, holder
    elif isinstance(holder, AbstractToolset) and is_mcp(type(holder)):
        yield server_name(holder), holder
    elif isinstance(holder, AbstractAgent | toolsets.CombinedToolset):
        for toolset in holder.toolsets:
            yield from contents_of(toolset)
    elif isinstance(holder, toolsets.PrefixedToolset):
        yield from ((f"{holder.prefix}_{name}", tool) for name, tool in contents_of(holder.wrapped))
    elif isinstance(holder, toolsets.RenamedToolset):
        new_names = {old: new for new, old in holder.name_map.items()}
        yield from ((new_names.get(name, name), tool) for name, tool in contents_of(holder.wrapped))
    elif isinstance(holder, WrapperToolset):
        yield from contents_of(holder.wrapped)
    elif isinstance(holder, FunctionToolset):
        yield from holder.tools.items()
    elif isinstance(holder, toolsets.ExternalToolset):
        yield from ((definition.name, definition) for definition in holder.tool_defs)


def team_of(agent: object) -> list[Any]:
    """The agent, and each one that its tools and output functions refer to."""
    reached: list[Any] = [agent]
    seen = {id(agent)}
    for value in reached:
        for other in _leads_to(value):
            if id(other) not in seen:
                seen.add(id(other))
                reached.append(other)
    return [value for value in reached if is_agent(value)]


def _leads_to(value: Any) -> Iterator[Any]:
    if isinstance(value, WrapperAgent):
        yield value.wrapped
    elif isinstance(value, AbstractAgent):
        yield from (getattr(tool, "function", None) for _, tool in contents_of(value))
        yield from (function for _, function, _ in output_functions(value))
    elif isinstance(value, dict | list | tuple):
        yield from filter(is_agent, value.values() if isinstance(value, dict) else value)
    elif inspect.ismethod(value):
        yield value.__func__
        yield from filter(is_agent, getattr(value.__self__, "__dict__", {}).values())
    elif inspect.isfunction(value) and "-packages" not in value.__code__.co_filename:
        for name in value.__code__.co_names:
            named = value.__globals__.get(name)
            yield from (
                filter(is_agent, vars(named).values()) if inspect.ismodule(named) else [named]
            )
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                yield cell.cell_contents
