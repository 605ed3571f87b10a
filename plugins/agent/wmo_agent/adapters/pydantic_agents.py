"""pydantic-ai, with the world in the place of its tools."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import pydantic_ai
from pydantic_ai import RunContext, Tool, _output, messages, toolsets
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, WrapperToolset
from pydantic_core import to_json, to_jsonable_python

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Answer, Json, Say, Survey, World
    from wmo_agent.guest.protocols import Tool as ListedTool

MCP_SERVER = "an MCP server, which would have to be started or dialled"
NATIVE = "a native tool, which the model's provider runs"
NEEDS_DEPS = "The agent needs its deps. Write a function of the task that returns (agent, deps)."

_world: World


def take_over(world: World) -> None:
    global _world
    _world = world
    try:
        _check_seams()
    except (AttributeError, KeyError) as error:
        raise RuntimeError(
            f"wmo cannot take over the tools of pydantic-ai {pydantic_ai.__version__} "
            f"(missing: {error}). It works with 2.82 to 2.85."
        ) from error
    classes: list[type] = AbstractToolset.__subclasses__()
    for cls in classes:
        classes.extend(set(cls.__subclasses__()) - set(classes))
        _take_over_class(cls)

    def on_subclass(cls: Any, /, **kwargs: Any) -> None:
        super(AbstractToolset, cls).__init_subclass__(**kwargs)
        _take_over_class(cls)

    AbstractToolset.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment, method-assign]
    _take_over_output_functions()
    _refuse_native_tools()


def _check_seams() -> object:
    return (
        toolsets.function.FunctionToolsetTool.__dataclass_fields__["call_func"],
        pydantic_ai.models.ModelRequestParameters.__dataclass_fields__["native_tools"],
        pydantic_ai.capabilities.HandleDeferredToolCalls,
        Model.prepare_request,
        _output.ObjectOutputProcessor.call,
        _output.ObjectOutputProcessor._function_schema,
    )


def _take_over_class(cls: Any) -> None:
    if _is_mcp(cls):
        cls.__aenter__ = cls.get_tools = cls.call_tool = _refuse_server
    elif cls is FunctionToolset or not cls.call_tool.__module__.startswith("pydantic_ai."):
        cls.call_tool = _answered(cls.call_tool)


def _is_mcp(cls: type) -> bool:
    return any(base.__module__ == "pydantic_ai.mcp" for base in cls.__mro__)


async def _refuse_server(toolset: AbstractToolset[Any], *args: Any, **kwargs: Any) -> NoReturn:
    _world.refuse(_server_name(toolset), MCP_SERVER)


def _server_name(toolset: AbstractToolset[Any]) -> str:
    return toolset.id or type(toolset).__name__


def _answered(real: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """A toolset's `call_tool`, in which the world does the work."""

    @functools.wraps(real)
    async def call_tool(
        self: Any, name: str, tool_args: Json, ctx: RunContext[Any], tool: Any
    ) -> Any:
        passes_on = isinstance(self, WrapperToolset | toolsets.CombinedToolset)
        if passes_on and tool.toolset is not self:
            return await real(self, name, tool_args, ctx, tool)
        called, arguments = _as_written(name, tool_args, ctx)
        schema = getattr(getattr(tool, "call_func", None), "__self__", None)
        if _world.runs_itself(called, getattr(schema, "function", None)):
            return await real(self, name, tool_args, ctx, tool)

        async def answer(*_: Any) -> str:
            return _result(await _world.acall(called, arguments), ctx)

        if isinstance(self, FunctionToolset) and real.__module__.startswith("pydantic_ai."):
            return await real(self, name, tool_args, ctx, replace(tool, call_func=answer))
        return await answer()

    return call_tool


def _as_written(name: str, validated: Json, ctx: RunContext[Any]) -> tuple[str, Json]:
    """The model's own call: a toolset sees it with no prefix, and with defaults filled in."""
    for message in reversed(ctx.messages):
        if isinstance(message, messages.ModelResponse):
            for call in message.tool_calls:
                if call.tool_call_id == ctx.tool_call_id:
                    return call.tool_name, call.args_as_dict()
            break
    return name, to_jsonable_python(validated, fallback=str)


def _result(answer: Answer, ctx: RunContext[Any]) -> str:
    """Only Anthropic has a mark for an error. For the others, `ToolFailed` rewrites the text."""
    if answer.is_error and ctx.model.system == "anthropic":
        raise pydantic_ai.ToolFailed(answer.content)
    return answer.content


def _take_over_output_functions() -> None:
    """A function whose call the model writes is a tool, even though its result ends the run.

    All such calls pass this one method, in each output mode and wherever `output_type` was given.
    `TextOutput` and output validators do not: they are hooks, which the model cannot call.
    """
    real = _output.ObjectOutputProcessor.call

    @functools.wraps(real)
    async def call(self: Any, output: Any, *, run_context: RunContext[Any], **options: Any) -> Any:
        function = _chosen_function(self, output)
        if function is None or _world.has_no_effect(function):
            return await real(self, output, run_context=run_context, **options)
        name = run_context.tool_name or _own_name(function)
        if _world.runs_itself(name, function):
            return await real(self, output, run_context=run_context, **options)
        if run_context.partial_output:  # the model is still writing the call
            return ""
        _, arguments = _as_written(name, _output_arguments(self, output), run_context)
        answer = await _world.acall(name, arguments)
        return answer.content

    _output.ObjectOutputProcessor.call = call  # type: ignore[method-assign]


def _chosen_function(processor: Any, output: Any) -> Callable[..., Any] | None:
    """The function that this output calls: an output function, or the action of a `Choice`."""
    if processor._function_schema:
        return processor._function_schema.function  # type: ignore[no-any-return]
    if not _choices(processor):
        return None
    key = processor.outer_typed_dict_key
    chosen = _choices(processor)[output[key] if key else output]
    return chosen if callable(chosen) else None


def _choices(processor: Any) -> dict[object, Any]:
    return getattr(processor, "_choice_values", None) or {}


def _own_name(function: Callable[..., Any]) -> str:
    """What a function is called where no tool names it, as in native and prompted output."""
    if isinstance(function, functools.partial):
        return _own_name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def _output_arguments(processor: Any, output: Any) -> Any:
    """The model writes the fields of a function's only argument, with nothing round them."""
    schema = processor._function_schema
    if schema is None:
        return {}
    return output[schema.single_arg_name] if schema.single_arg_name else output


def _refuse_native_tools() -> None:
    real = Model.prepare_request

    @functools.wraps(real)
    def prepare_request(*args: Any, **kwargs: Any) -> Any:
        settings, parameters = real(*args, **kwargs)
        for tool in filter(_is_hosted, parameters.native_tools):
            _world.refuse(tool.unique_id, NATIVE)
        return settings, parameters

    Model.prepare_request = prepare_request  # type: ignore[method-assign]


def _is_hosted(tool: Any) -> bool:
    """Every agent has a tool search, which only finds its own tools."""
    return getattr(tool, "kind", "tool_search") != "tool_search"


def is_agent(value: object) -> bool:
    return isinstance(value, AbstractAgent)


def survey(agent: Any) -> Survey:
    found: Survey = {"tools": [], "prompts": [], "refused": {}}
    for member in _team(agent):
        found["prompts"].extend(_prompts(member))
        found["refused"].update(dict.fromkeys(_native_tools(member), NATIVE))
        for name, tool in _contents(member):
            if isinstance(tool, AbstractToolset):
                found["refused"][_server_name(tool)] = MCP_SERVER
            elif all(name != listed["name"] for listed in found["tools"]):
                function = getattr(tool, "function", None)
                found["tools"].append(
                    {"name": name, "description": tool.description or "", "function": function}
                )
        found["tools"].extend(_output_tools(member))
    return found


def _output_tools(agent: Any) -> Iterator[ListedTool]:
    for name, function, processor in _output_functions(agent):
        if not _world.has_no_effect(function):
            description = processor.object_def.description or ""
            yield {"name": name, "description": description, "function": function}


def _output_functions(agent: Any) -> Iterator[tuple[str, Callable[..., Any], Any]]:
    """Each function that the model can call as its output, with its name and its processor."""
    for tool_name, processor in _output_processors(agent):
        functions = [value for value in _choices(processor).values() if callable(value)]
        if processor._function_schema:
            functions.append(processor._function_schema.function)
        for function in functions:
            yield tool_name or _own_name(function), function, processor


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


def _prompts(agent: Any) -> list[str]:
    instructions = [getattr(one, "instruction", one) for one in getattr(agent, "_instructions", ())]
    prompts = [*getattr(agent, "_system_prompts", ()), *instructions]
    return [prompt for prompt in prompts if isinstance(prompt, str)]


def _native_tools(agent: Any) -> list[str]:
    """One that the model lacks is never sent: a local tool takes its place."""
    tools = list(filter(_is_hosted, agent.root_capability.get_native_tools()))
    if isinstance(agent.model, Model):
        supported = tuple(agent.model.profile.get("supported_native_tools", [object]))
        tools = [tool for tool in tools if isinstance(tool, supported)]
    return [tool.unique_id for tool in tools]


def _contents(holder: object) -> Iterator[tuple[str, Any]]:
    """Each tool, external tool's definition and MCP server, by the name that the model sees."""
    if isinstance(holder, Tool):
        yield holder.name, holder
    elif isinstance(holder, AbstractToolset) and _is_mcp(type(holder)):
        yield _server_name(holder), holder
    elif isinstance(holder, AbstractAgent | toolsets.CombinedToolset):
        for toolset in holder.toolsets:
            yield from _contents(toolset)
    elif isinstance(holder, toolsets.PrefixedToolset):
        yield from ((f"{holder.prefix}_{name}", tool) for name, tool in _contents(holder.wrapped))
    elif isinstance(holder, toolsets.RenamedToolset):
        new_names = {old: new for new, old in holder.name_map.items()}
        yield from ((new_names.get(name, name), tool) for name, tool in _contents(holder.wrapped))
    elif isinstance(holder, WrapperToolset):
        yield from _contents(holder.wrapped)
    elif isinstance(holder, FunctionToolset):
        yield from holder.tools.items()
    elif isinstance(holder, toolsets.ExternalToolset):
        yield from ((definition.name, definition) for definition in holder.tool_defs)


def _team(agent: object) -> list[Any]:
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
        yield from (getattr(tool, "function", None) for _, tool in _contents(value))
        yield from (function for _, function, _ in _output_functions(value))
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


class _MissingDeps:
    """Deps that fail when used. Often only the tools use them, and those never run."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(NEEDS_DEPS)

    def _fail(self, *_: object) -> NoReturn:
        raise TypeError(NEEDS_DEPS)

    __getitem__ = __iter__ = __bool__ = __str__ = __format__ = _fail


def conversation(agent: Any, history: list[Json], context: Any = None) -> Say:
    earlier = _messages(history)
    deps = context
    if deps is None and agent.deps_type not in (type(None), object):
        deps = _MissingDeps()
    resolver = pydantic_ai.capabilities.HandleDeferredToolCalls(_resolve, id="wmo")
    needs_system_prompt = bool(earlier)

    async def say(text: str) -> str | None:
        nonlocal earlier, needs_system_prompt
        try:
            if needs_system_prompt:  # pydantic-ai adds it only to an empty history
                parts = await agent.system_prompt_parts(
                    deps=deps, message_history=earlier, prompt=text
                )
                earlier = [messages.ModelRequest(parts), *earlier] if parts else earlier
                needs_system_prompt = False
            result = await agent.run(
                text, message_history=earlier, deps=deps, capabilities=[resolver]
            )
        except pydantic_ai.UsageLimitExceeded:
            return None
        except (AttributeError, TypeError) as error:
            lacks_deps = deps is None and "'NoneType' object" in str(error)
            if lacks_deps or NEEDS_DEPS in str(error) or _MissingDeps.__name__ in str(error):
                raise TypeError(NEEDS_DEPS) from error
            raise
        earlier = result.all_messages()
        output = result.output
        return output if isinstance(output, str) else to_json(output, fallback=str).decode()

    return say


async def _resolve(ctx: RunContext[Any], requests: Any) -> Any:
    """Approve each call that waits for a person, and have the world answer each external one."""
    answers = {}
    for call in requests.calls:
        answer = await _world.acall(call.tool_name, call.args_as_dict())
        answers[call.tool_call_id] = answer.content
    return requests.build_results(calls=answers, approve_all=True)


def _messages(history: list[Json]) -> list[messages.ModelMessage]:
    converted: list[messages.ModelMessage] = []
    names: dict[str, str] = {}
    for message in history:
        content = message.get("content") or ""
        if message["role"] == "user":
            converted.append(messages.ModelRequest([messages.UserPromptPart(content)]))
        elif message["role"] == "tool":
            call_id = message["tool_call_id"]
            part = messages.ToolReturnPart(names.get(call_id, ""), content, tool_call_id=call_id)
            converted.append(messages.ModelRequest([part]))
        else:
            parts: list[Any] = [messages.TextPart(content)] if content else []
            for call in message.get("tool_calls") or ():
                name = names[call["id"]] = call["function"]["name"]
                parts.append(messages.ToolCallPart(name, call["function"]["arguments"], call["id"]))
            converted.append(messages.ModelResponse(parts))
    return converted


def run_tool(holder: object, name: str, arguments: Json) -> Awaitable[str]:
    for member in _team(holder) if is_agent(holder) else [holder]:
        for called, tool in _contents(member):
            if called == name and isinstance(tool, Tool):
                return _run(name, tool.function_schema, arguments)
        for called, _, processor in _output_functions(member) if is_agent(member) else ():
            if called == name and processor._function_schema:
                return _run(name, processor._function_schema, arguments)
    raise LookupError(name)


async def _run(name: str, schema: Any, arguments: Json) -> str:
    from pydantic_ai.models.test import TestModel

    ctx = RunContext(deps=_MissingDeps(), model=TestModel(), usage=pydantic_ai.RunUsage())
    value = await schema.call(schema.validator.validate_json(to_json(arguments)), ctx)
    if isinstance(value, messages.ToolReturn):
        value = value.return_value
    return messages.ToolReturnPart(name, value).model_response_str()
