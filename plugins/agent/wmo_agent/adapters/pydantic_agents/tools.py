"""Have the world answer for each of pydantic-ai's tools."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import pydantic_ai
from pydantic_ai import RunContext, _output, messages, toolsets
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, WrapperToolset
from pydantic_core import to_jsonable_python

from .parts import MCP_SERVER, NATIVE, choices_of, is_hosted, is_mcp, own_name, server_name

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Answer, Json, World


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


def the_world() -> World:
    """The one that has taken over."""
    return _world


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
    if is_mcp(cls):
        cls.__aenter__ = cls.get_tools = cls.call_tool = _refuse_server
    elif cls is FunctionToolset or not cls.call_tool.__module__.startswith("pydantic_ai."):
        cls.call_tool = _answered(cls.call_tool)


async def _refuse_server(toolset: AbstractToolset[Any], *args: Any, **kwargs: Any) -> NoReturn:
    _world.refuse(server_name(toolset), MCP_SERVER)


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
        name = run_context.tool_name or own_name(function)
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
    if not choices_of(processor):
        return None
    key = processor.outer_typed_dict_key
    chosen = choices_of(processor)[output[key] if key else output]
    return chosen if callable(chosen) else None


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
        for tool in filter(is_hosted, parameters.native_tools):
            _world.refuse(tool.unique_id, NATIVE)
        return settings, parameters

    Model.prepare_request = prepare_request  # type: ignore[method-assign]
