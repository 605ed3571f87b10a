"""Have the world answer for each of LangChain's tools."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
import weakref
from collections.abc import Generator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, get_type_hints

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from .parts import (
    HOSTED,
    OWN_TOOLS,
    PLAIN,
    SHELL,
    SHELL_MODULE,
    function_of,
    hosted_tools,
    plain_tools_among,
    reachable,
)

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Answer, Json, World


# The tool that is being run, its input as it was written, and the id of the model's call.
_call: ContextVar[tuple[Any, Any, str | None]] = ContextVar("call", default=(None, None, None))


def take_over(world: World) -> None:
    if not hasattr(BaseTool, "_filter_injected_args"):
        raise RuntimeError("wmo cannot take over this langchain-core's tools. It works with 1.9.")
    _note_calls()
    _take_over_functions(world)
    _watch_graphs(world)
    for cls in _subclasses(BaseTool):
        _take_over_class(cls, world)
    # pydantic calls this for each new subclass.
    on_subclass = classmethod(lambda cls, **_: _take_over_class(cls, world))
    BaseTool.__pydantic_init_subclass__ = on_subclass  # type: ignore[assignment, method-assign]
    for name in ("generate", "agenerate", "stream", "astream", "stream_events", "astream_events"):
        if hasattr(BaseChatModel, name):
            setattr(BaseChatModel, name, _refusing(getattr(BaseChatModel, name), world))


def _subclasses(base: type) -> list[type]:
    classes: list[type] = base.__subclasses__()
    for cls in classes:
        classes.extend(set(cls.__subclasses__()) - set(classes))
    return classes


def _watch_graphs(world: World) -> None:
    """Every way to run a graph goes through `Pregel.stream` or `Pregel.astream`.

    LangGraph may be absent, or half imported, so its class is met when it is defined.
    """
    plain_tools: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()

    def checked(real: Any) -> Any:
        @functools.wraps(real)
        def method(graph: Any, /, *args: Any, **kwargs: Any) -> Any:
            if graph not in plain_tools:
                plain_tools[graph] = plain_tools_among([part for _, part in reachable(graph)])
            if plain_tools[graph]:
                world.refuse(", ".join(plain_tools[graph]), PLAIN)
            return real(graph, *args, **kwargs)

        return method

    def watch(cls: Any) -> None:
        if cls.__name__ == "Pregel" and cls.__module__.startswith("langgraph."):
            cls.stream, cls.astream = checked(cls.stream), checked(cls.astream)

    def on_subclass(cls: Any, /, **kwargs: Any) -> None:
        super(Runnable, cls).__init_subclass__(**kwargs)
        watch(cls)

    for cls in _subclasses(Runnable):
        watch(cls)
    Runnable.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment, method-assign]


def _note_calls() -> None:
    """`_run` gets defaults and injected values too, so note the input before it is parsed."""
    real_run, real_arun = BaseTool.run, BaseTool.arun

    @contextlib.contextmanager
    def noted(tool: BaseTool, given: Any, options: Json) -> Generator[None]:
        written = tool._filter_injected_args(given) if isinstance(given, dict) else given
        token = _call.set((tool, written, options.get("tool_call_id")))
        try:
            yield
        finally:
            _call.reset(token)

    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with noted(tool, tool_input, kwargs):
            return real_run(tool, tool_input, *args, **kwargs)

    async def arun(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with noted(tool, tool_input, kwargs):
            return await real_arun(tool, tool_input, *args, **kwargs)

    BaseTool.run, BaseTool.arun = run, arun  # type: ignore[assignment, method-assign]


def _take_over_class(cls: Any, world: World) -> None:
    for name in ("_run", "_arun", "run", "arun", "invoke", "ainvoke"):
        method, plain = getattr(cls, name), getattr(BaseTool, name)
        is_langchains = not name.startswith("_") and method.__module__.startswith("langchain_core.")
        if method is not plain and not is_langchains and not hasattr(method, "is_taken_over"):
            setattr(cls, name, _answered(method, name, world))


def _answered(real: Any, name: str, world: World) -> Any:
    """A method that may do a tool's work. An override of `invoke` or `run` is passed over."""

    def method(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if _runs_itself(tool, name, world):
            return real(tool, *args, **kwargs)
        if name != "_run":
            return getattr(BaseTool, name)(tool, *args, **kwargs)
        return _result(tool, world.call(tool.name, _arguments(tool, args, kwargs)))

    async def async_method(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if _runs_itself(tool, name, world):
            return await real(tool, *args, **kwargs)
        if name != "_arun":
            return await getattr(BaseTool, name)(tool, *args, **kwargs)
        return _result(tool, await world.acall(tool.name, _arguments(tool, args, kwargs)))

    answered = functools.wraps(real)(async_method if name.lstrip("_")[0] == "a" else method)
    vars(answered)["is_taken_over"] = True
    return answered


def _runs_itself(tool: BaseTool, method: str, world: World) -> bool:
    function = function_of(tool, method)
    is_langchains = getattr(function, "__module__", None) in OWN_TOOLS
    return is_langchains or world.runs_itself(tool.name, function)


def _take_over_functions(world: World) -> None:
    """A hand-written node may call `tool.func` itself. A shell starts before any tool is called."""

    def refuse_shell(*args: Any, **kwargs: Any) -> None:
        world.refuse("shell", SHELL)

    def read(tool: BaseTool, name: str) -> Any:
        real = object.__getattribute__(tool, name)
        if name not in ("func", "coroutine") or not inspect.isroutine(real):
            return real
        if real.__module__ == SHELL_MODULE:
            sys.modules[SHELL_MODULE].ShellSession.start = refuse_shell
        method = "_run" if name == "func" else "_arun"

        def func(*args: Any, **kwargs: Any) -> Any:
            if _runs_itself(tool, method, world):
                return real(*args, **kwargs)
            return _result(tool, world.call(tool.name, _arguments(tool, args, kwargs)))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            result = func(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        return functools.wraps(real)(func if name == "func" else coroutine)

    BaseTool.__getattribute__ = read  # type: ignore[assignment, method-assign]


def _arguments(tool: BaseTool, args: tuple[Any, ...], kwargs: Json) -> Json:
    running, written, _ = _call.get()
    if running is not tool:  # `_run` was called directly
        written = {**dict(zip(tool.args, args, strict=False)), **tool._filter_injected_args(kwargs)}
    elif not isinstance(written, dict):
        written = {next(iter(tool.args), "input"): written}
    return dict(to_jsonable_python(written, fallback=str))


def _result(tool: BaseTool, answer: Answer) -> Any:
    running, _, call_id = _call.get()
    value: Any = answer.content
    if running is not tool or call_id is None:
        value = _as_returned(function_of(tool), value)
    elif answer.is_error:
        value = ToolMessage(value, tool_call_id=call_id, name=tool.name, status="error")
    return (value, None) if tool.response_format == "content_and_artifact" else value


def _as_returned(function: Any, text: str) -> Any:
    """The value that this text stands for, for code that uses a tool's result itself."""
    annotation = None
    with contextlib.suppress(Exception):
        annotation = get_type_hints(function).get("return")
        if annotation not in (None, str):
            return TypeAdapter(annotation).validate_json(text)
    if annotation is not str and text.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return text


def _refusing(real: Any, world: World) -> Any:
    @functools.wraps(real)
    def method(*args: Any, **kwargs: Any) -> Any:
        for name in hosted_tools(kwargs.get("tools")):
            world.refuse(name, HOSTED)
        return real(*args, **kwargs)

    return method
