"""The OpenAI Agents SDK, with the world in the place of its tools."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import json
import sys
import weakref
from collections.abc import Awaitable, Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any

import agents
from agents import Agent, FunctionTool, Handoff, Runner
from agents.tool_context import ToolContext
from pydantic_core import to_json

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Json, Say, Survey, World

MAX_PAUSES = 50
MCP_SERVER = "an MCP server, which would have to be started or dialled"
SANDBOX = "a sandbox agent, whose shell and files are real"
TRIPWIRES = ("InputGuardrail", "OutputGuardrail", "ToolInputGuardrail", "ToolOutputGuardrail")


def take_over(world: World) -> None:
    try:
        _take_over_decorated_tools(world)
        _take_over_hand_built_tools(world)
        _refuse_other_tools(world)
        _note_hand_offs(world)
    except AttributeError as error:
        raise RuntimeError(
            f"wmo cannot take over the tools of openai-agents {agents.__version__} ({error}). "
            "It works with 0.28 to 0.30."
        ) from error


def _invoker_class() -> Any:
    """What `function_tool` and `as_tool` put in `on_invoke_tool`. It reports a tool's failure."""
    return agents.tool._FailureHandlingFunctionToolInvoker


def _take_over_decorated_tools(world: World) -> None:
    invoker_class = _invoker_class()
    real_call, prepare = invoker_class.__call__, invoker_class.prepare_arguments

    async def call(invoker: Any, context: Any, text: str) -> Any:
        tool = invoker._function_tool
        if tool._is_agent_tool or world.runs_itself(tool.name, _function(tool)):
            return await real_call(invoker, context, text)

        async def answer(context: Any, text: str) -> str:
            if prepared := prepare(invoker, text, tool.name):
                prepared.owner(text, tool.name)  # the SDK's own validation, which raises
            return await _answer(world, tool, context, _arguments(tool.name, text))

        stand_in = invoker_class(answer, invoker._on_handled_error, function_tool=tool)
        return await real_call(stand_in, context, text)

    invoker_class.__call__ = call


def _take_over_hand_built_tools(world: World) -> None:
    """Reading `on_invoke_tool` gives a stand-in, however and whenever the field was set."""
    invoker_class = _invoker_class()
    # The SDK checks that a tool's invoker stays the same object while it awaits approval.
    stand_ins: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()

    def stand_in_for(tool: FunctionTool, real: Any) -> Any:
        @functools.wraps(real)
        async def stand_in(context: Any, text: str) -> Any:
            if _is_the_sdks_own(tool, real) or world.runs_itself(tool.name, real):
                return await real(context, text)
            try:
                arguments = _arguments(tool.name, text)
            except agents.ModelBehaviorError as error:
                return str(error)
            return await _answer(world, tool, context, arguments)

        vars(stand_in)["stands_in_for"] = real
        return stand_in

    def read(tool: FunctionTool, name: str) -> Any:
        value = object.__getattribute__(tool, name)
        if name != "on_invoke_tool" or isinstance(value, invoker_class):
            return value
        real = _behind(value)
        return stand_ins.setdefault((id(tool), id(real)), stand_in_for(tool, real))

    FunctionTool.__getattribute__ = read  # type: ignore[assignment, method-assign]


async def _answer(world: World, tool: FunctionTool, context: Any, arguments: Json) -> str:
    answer = await world.acall(tool.name, arguments)
    if answer.is_error and tool.output_json_schema:
        # Unless it is marked as a failure, text that does not fit the schema ends the run.
        setattr(context, agents.tool._DEFAULT_FAILURE_HANDLED_ATTR, True)
    return answer.content


def _behind(value: Any) -> Any:
    """The function behind a stand-in. A user's `functools.wraps` of a stand-in is not one."""
    real = getattr(value, "stands_in_for", None)
    return real if real is not None and value.__wrapped__ is real else value


def _is_the_sdks_own(tool: FunctionTool, real: Any) -> bool:
    """A sub-agent, or the tool through which some models give their structured output."""
    return tool._is_agent_tool or getattr(real, "__module__", "") == (
        "agents.run_internal.tool_execution"
    )


def _arguments(name: str, text: str) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(arguments := json.loads(text or "{}"), dict):
            return arguments
    raise agents.ModelBehaviorError(f"Invalid JSON input for tool {name}")


def _function(tool: FunctionTool) -> Callable[..., Any] | None:
    if isinstance(tool.on_invoke_tool, _invoker_class()):
        return getattr(tool, "__wrapped__", None)
    return _behind(tool.on_invoke_tool)  # type: ignore[no-any-return]


def _note_hand_offs(world: World) -> None:
    real_get_all_tools = agents.AgentBase.get_all_tools

    async def get_all_tools(agent: Any, *args: Any, **kwargs: Any) -> Any:
        tools = await real_get_all_tools(agent, *args, **kwargs)
        for tool in tools:
            if getattr(tool, "_is_agent_tool", False):
                world.note_hand_off(tool.name)
        for target in getattr(agent, "handoffs", ()):
            is_named = isinstance(target, Handoff)
            world.note_hand_off(target.tool_name if is_named else Handoff.default_tool_name(target))
        return tools

    agents.AgentBase.get_all_tools = get_all_tools  # type: ignore[assignment, method-assign]


def _refuse_other_tools(world: World) -> None:
    real_get_all_tools = agents.AgentBase.get_all_tools
    runtime = agents.sandbox.runtime.SandboxRuntime
    real_prepare_agent = runtime.prepare_agent

    def check(agent: Any) -> None:
        for name, why in _refused(agent).items():
            world.refuse(name, why)

    async def get_all_tools(agent: Any, *args: Any, **kwargs: Any) -> Any:
        check(agent)
        return await real_get_all_tools(agent, *args, **kwargs)

    async def prepare_agent(self: Any, **kwargs: Any) -> Any:
        check(kwargs["current_agent"])  # a sandbox starts before its agent's tools are listed
        return await real_prepare_agent(self, **kwargs)

    async def connect(server: Any) -> None:
        world.refuse(server.name, MCP_SERVER)

    def guard_servers(module: ModuleType) -> None:
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, module.MCPServer):
                value.connect = connect  # type: ignore[attr-defined]

    agents.AgentBase.get_all_tools = get_all_tools  # type: ignore[assignment, method-assign]
    runtime.prepare_agent = prepare_agent  # type: ignore[method-assign]
    if loaded := sys.modules.get(_OnMcpImport.MODULE):
        guard_servers(loaded)
    else:
        sys.meta_path.insert(0, _OnMcpImport(guard_servers))


class _OnMcpImport:
    """An import hook for the SDK's MCP servers, which are too slow to import for every agent."""

    MODULE = "agents.mcp.server"

    def __init__(self, then: Callable[[ModuleType], None]) -> None:
        self.then = then

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self.MODULE or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            self.then(module)

        loader.exec_module = exec_module
        return spec


def _refused(agent: Any) -> dict[str, str]:
    refused = {server.name: MCP_SERVER for server in agent.mcp_servers}
    for tool in agent.tools:
        if not isinstance(tool, FunctionTool):
            refused[tool.name] = f"a {type(tool).__name__}, and not a function tool"
    if isinstance(agent, agents.sandbox.SandboxAgent):
        refused[agent.name] = SANDBOX
    return refused


def is_agent(value: object) -> bool:
    return isinstance(value, Agent)


def survey(agent: Any) -> Survey:
    found: Survey = {"tools": [], "prompts": [], "refused": {}}
    for member in _team(agent):
        found["refused"].update(_refused(member))
        if isinstance(member.instructions, str) and member.instructions:
            found["prompts"].append(member.instructions)
    for tool in _function_tools(agent):
        found["tools"].append(
            {"name": tool.name, "description": tool.description, "function": _function(tool)}
        )
    return found


def _function_tools(agent: Agent[Any]) -> list[FunctionTool]:
    tools = {id(tool): tool for member in _team(agent) for tool in member.tools}
    return [
        tool
        for tool in tools.values()
        if isinstance(tool, FunctionTool) and not tool._is_agent_tool
    ]


def _team(agent: Agent[Any]) -> list[Agent[Any]]:
    """The agent, and each one that it can reach through hand-offs and tools."""
    reached: list[Any] = [agent]
    seen = {id(agent)}
    for value in reached:
        for other in _leads_to(value):
            if id(other) not in seen:
                seen.add(id(other))
                reached.append(other)
    return [value for value in reached if isinstance(value, Agent)]


def _leads_to(value: Any) -> Iterator[Any]:
    if isinstance(value, Agent):
        yield from [*value.handoffs, *value.tools]
    elif isinstance(value, Handoff):
        yield value._agent_ref() if value._agent_ref else value.on_invoke_handoff
    elif isinstance(value, FunctionTool):
        yield value._agent_instance or _function(value)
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


def conversation(agent: Any, history: list[Json], context: Any = None) -> Say:
    items: list[Any] = [item for message in history for item in _items(message)]
    tripwires = tuple(getattr(agents, f"{kind}TripwireTriggered") for kind in TRIPWIRES)

    async def say(text: str) -> str | None:
        nonlocal agent, items
        try:
            result = await _run_approving(
                agent, [*items, {"role": "user", "content": text}], context
            )
        except agents.MaxTurnsExceeded:
            return None
        except tripwires:
            return ""
        except (AttributeError, TypeError, agents.UserError) as error:
            if context is not None or "'NoneType' object" not in str(error):
                raise
            raise TypeError(
                f"The agent seems to need a context ({error}). "
                "Write a function of the task that returns (agent, context)."
            ) from error
        if result is None:
            return None
        agent, items = result.last_agent, result.to_input_list()
        output = result.final_output
        return output if isinstance(output, str) else to_json(output, fallback=str).decode()

    return say


async def _run_approving(
    agent: Agent[Any], items: list[Any], context: Any
) -> agents.RunResult | None:
    result = await Runner.run(agent, items, context=context)
    for _ in range(MAX_PAUSES):
        if not result.interruptions:
            return result
        state = result.to_state()
        for request in result.interruptions:
            state.approve(request)
        result = await Runner.run(agent, state)
    return None


def _items(message: Json) -> Iterator[Json]:
    """A Chat Completions message, as the Responses API's input items."""
    content = message.get("content") or ""
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
    elif content or message["role"] == "user":
        yield {"role": message["role"], "content": content}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def run_tool(holder: object, name: str, arguments: Json) -> Awaitable[str]:
    for tool in _function_tools(holder) if isinstance(holder, Agent) else [holder]:
        if isinstance(tool, FunctionTool) and tool.name == name:
            return _run(tool, json.dumps(arguments))
    raise LookupError(name)


async def _run(tool: FunctionTool, text: str) -> str:
    # A failure must raise, or the SDK's apology for it would be kept as the tool's answer.
    tool = agents.tool.set_function_tool_failure_error_function(copy.copy(tool), None)
    context = ToolContext(None, tool_name=tool.name, tool_call_id="live", tool_arguments=text)
    output = await tool.on_invoke_tool(context, text)
    return output.text if isinstance(output, agents.ToolOutputText) else str(output)
