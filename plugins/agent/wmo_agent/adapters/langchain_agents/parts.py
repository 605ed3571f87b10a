"""Find what a graph is made of, without running it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool

HOSTED = "a built-in tool of the model's provider"
SHELL = "a shell, which its middleware would start"
PLAIN = "a plain function that the graph calls itself: make it a @tool, and call its `invoke`"
SHELL_MODULE = "langchain.agents.middleware.shell_tool"
# These tools only keep the agent's notes, or find its other tools.
OWN_TOOLS = ("langchain.agents.middleware.todo", "langchain.agents.middleware.tool_search")
# Objects of these modules hold the user's tools, prompts or functions.
HOLDERS = ("langchain.agents.middleware", "langchain_core.prompt", "langgraph.func")


def function_of(tool: Any, name: str = "_run") -> Callable[..., Any] | None:
    """The user's code that this method of the tool leads to."""
    method = getattr(type(tool), name)
    method = method.__wrapped__ if hasattr(method, "is_taken_over") else method
    if not method.__module__.startswith("langchain_core."):
        return method.__get__(tool)  # type: ignore[no-any-return]
    fields: dict[str, Callable[..., Any] | None] = vars(tool)
    func, coroutine = fields.get("func"), fields.get("coroutine")
    return (coroutine or func) if name == "_arun" else (func or coroutine)


def hosted_tools(tools: Any) -> Iterator[str]:
    for tool in tools if isinstance(tools, list | tuple) else ():
        if not isinstance(tool, dict):
            continue
        if tool.get("type") not in (None, "function", "custom", "object"):
            yield str(tool.get("name") or tool.get("server_label") or tool["type"])
        else:
            yield from tool.keys() & {"google_search", "code_execution", "url_context"}


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, which imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_agent(value: object) -> bool:
    is_compiled = is_a(value, "langgraph.pregel", "Pregel")
    return is_compiled or is_a(value, "langgraph.graph.state", "StateGraph")


def plain_tools_among(parts: list[Any]) -> list[str]:
    """Functions that are offered to a model, with no LangChain tool through which to call them."""
    bound = [part.kwargs.get("tools") or () for part in parts if isinstance(part, RunnableBinding)]
    specs = [spec for tools in bound for spec in tools if isinstance(spec, dict)]
    offered = {spec.get("function", spec).get("name") for spec in specs}
    functions = {part.__name__ for part in parts if inspect.isfunction(part)}
    return sorted(functions & offered - {p.name for p in parts if isinstance(p, BaseTool)})


def reachable(graph: object) -> list[tuple[str, Any]]:
    """All that a graph's nodes hold or name, each with the name that it was found by."""
    reached: list[tuple[str, Any]] = [("", graph)]
    seen = {id(graph)}
    for _, value in reached:
        for label, other in _leads_to(value):
            if id(other) not in seen:
                seen.add(id(other))
                reached.append((label, other))
    return reached


def _leads_to(value: Any) -> Iterator[tuple[str, Any]]:
    if is_a(value, "langgraph.pregel", "Pregel"):
        yield from (("", node.bound) for node in value.nodes.values())
        yield "", getattr(getattr(value, "builder", None), "branches", None)
    elif is_agent(value):
        yield from (("", node.runnable) for node in value.nodes.values())
    elif isinstance(value, BaseTool):
        yield "", function_of(value)
    elif isinstance(value, dict | list | tuple) and len(value) <= 500:  # a larger one is data
        yield from (("", item) for item in (value.values() if isinstance(value, dict) else value))
    elif isinstance(value, functools.partial):
        yield from [("", value.func), ("", value.args), *value.keywords.items()]
    elif inspect.ismethod(value):
        yield from [("", value.__func__), ("", value.__self__)]
    elif inspect.isfunction(value):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                yield name, cell.cell_contents
        for name in _names(value.__code__) if _is_the_users(value) else ():
            named = value.__globals__.get(name)
            yield name, named
            if inspect.ismodule(named) and _is_the_users(named):
                yield from ((name, vars(named).get(name)) for name in _names(value.__code__))
    elif not isinstance(value, BaseChatModel) and (
        isinstance(value, Runnable)
        or type(value).__module__.startswith(HOLDERS)
        or _is_the_users(type(value))
    ):
        yield from getattr(value, "__dict__", {}).items()


def _names(code: Any) -> list[str]:
    inner = [name for part in code.co_consts if inspect.iscode(part) for name in _names(part)]
    return [*code.co_names, *inner]


def _is_the_users(value: Any) -> bool:
    name = value.__name__ if inspect.ismodule(value) else value.__module__ or "builtins"
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return name.partition(".")[0] not in sys.stdlib_module_names and "-packages" not in path
