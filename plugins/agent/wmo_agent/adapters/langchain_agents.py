"""LangGraph and LangChain, with the world in the place of their tools."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import json
import re
import sys
import weakref
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, get_type_hints

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from pydantic import TypeAdapter
from pydantic_core import to_json, to_jsonable_python

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Answer, Json, Say, Survey, World

MAX_PAUSES = 50
HOSTED = "a built-in tool of the model's provider"
SHELL = "a shell, which its middleware would start"
PLAIN = "a plain function that the graph calls itself: make it a @tool, and call its `invoke`"
SHELL_MODULE = "langchain.agents.middleware.shell_tool"
# These tools only keep the agent's notes, or find its other tools.
OWN_TOOLS = ("langchain.agents.middleware.todo", "langchain.agents.middleware.tool_search")
# Objects of these modules hold the user's tools, prompts or functions.
HOLDERS = ("langchain.agents.middleware", "langchain_core.prompt", "langgraph.func")
WRAPPING_HOOKS = ("wrap_model_call", "wrap_tool_call")
OUT_OF_TURNS = ("GraphRecursionError", "ModelCallLimitExceededError", "ToolCallLimitExceededError")
OUT_OF_STEPS = "Sorry, need more steps to process this request."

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
                plain_tools[graph] = _plain_tools([part for _, part in _reachable(graph)])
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
    function = _function(tool, method)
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


def _function(tool: Any, name: str = "_run") -> Callable[..., Any] | None:
    """The user's code that this method of the tool leads to."""
    method = getattr(type(tool), name)
    method = method.__wrapped__ if hasattr(method, "is_taken_over") else method
    if not method.__module__.startswith("langchain_core."):
        return method.__get__(tool)  # type: ignore[no-any-return]
    fields: dict[str, Callable[..., Any] | None] = vars(tool)
    func, coroutine = fields.get("func"), fields.get("coroutine")
    return (coroutine or func) if name == "_arun" else (func or coroutine)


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
        value = _as_returned(_function(tool), value)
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
        for name in _hosted(kwargs.get("tools")):
            world.refuse(name, HOSTED)
        return real(*args, **kwargs)

    return method


def _hosted(tools: Any) -> Iterator[str]:
    for tool in tools if isinstance(tools, list | tuple) else ():
        if not isinstance(tool, dict):
            continue
        if tool.get("type") not in (None, "function", "custom", "object"):
            yield str(tool.get("name") or tool.get("server_label") or tool["type"])
        else:
            yield from tool.keys() & {"google_search", "code_execution", "url_context"}


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, which imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_agent(value: object) -> bool:
    is_compiled = _is_a(value, "langgraph.pregel", "Pregel")
    return is_compiled or _is_a(value, "langgraph.graph.state", "StateGraph")


def survey(agent: Any) -> Survey:
    found: Survey = {"tools": [], "prompts": [], "refused": {}}
    reached = _reachable(agent)
    for label, value in reached:
        if isinstance(value, BaseTool):
            function = _function(value)
            module = getattr(function, "__module__", None)
            if module == SHELL_MODULE:
                found["refused"][value.name] = SHELL
            elif module not in OWN_TOOLS and all(t["name"] != value.name for t in found["tools"]):
                found["tools"].append(
                    {"name": value.name, "description": value.description, "function": function}
                )
        elif isinstance(value, RunnableBinding):
            found["refused"].update(dict.fromkeys(_hosted(value.kwargs.get("tools")), HOSTED))
        elif label == "default_tools":  # create_agent binds its tools only when it calls the model
            found["refused"].update(dict.fromkeys(_hosted(value), HOSTED))
        elif _is_a(value, "langchain_core.messages", "SystemMessage"):
            found["prompts"].append(str(value.text))
        elif isinstance(value, str) and re.search("prompt|instruct|system|^template$", label, re.I):
            found["prompts"].append(value)
    found["prompts"] = list(dict.fromkeys(filter(None, found["prompts"])))
    found["refused"].update(dict.fromkeys(_plain_tools([part for _, part in reached]), PLAIN))
    return found


def _plain_tools(parts: list[Any]) -> list[str]:
    """Functions that are offered to a model, with no LangChain tool through which to call them."""
    bound = [part.kwargs.get("tools") or () for part in parts if isinstance(part, RunnableBinding)]
    specs = [spec for tools in bound for spec in tools if isinstance(spec, dict)]
    offered = {spec.get("function", spec).get("name") for spec in specs}
    functions = {part.__name__ for part in parts if inspect.isfunction(part)}
    return sorted(functions & offered - {p.name for p in parts if isinstance(p, BaseTool)})


def _reachable(graph: object) -> list[tuple[str, Any]]:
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
    if _is_a(value, "langgraph.pregel", "Pregel"):
        yield from (("", node.bound) for node in value.nodes.values())
        yield "", getattr(getattr(value, "builder", None), "branches", None)
    elif is_agent(value):
        yield from (("", node.runnable) for node in value.nodes.values())
    elif isinstance(value, BaseTool):
        yield "", _function(value)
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


def _needs_event_loop(part: Any) -> bool:
    """Whether this part has only an async form. Another may have only a sync one."""
    if _is_a(part, "langchain.agents.middleware", "AgentMiddleware"):
        bases = [cls for cls in type(part).__mro__ if cls.__name__ != "AgentMiddleware"]
        own = {name for cls in bases for name in vars(cls)}
        return any(f"a{hook}" in own and hook not in own for hook in WRAPPING_HOOKS)
    fields = vars(part) if isinstance(part, Runnable) else {}
    return bool(fields.get("afunc") or fields.get("coroutine")) and not fields.get("func")


class _Conversation:
    """A graph's turns. Its pauses need a checkpointer, which is never the user's real one."""

    def __init__(self, graph: Any, history: list[Json], context: Any) -> None:
        from langgraph.checkpoint.memory import InMemorySaver

        may_pause, self.is_async = _needs_of(graph)
        if graph.checkpointer or may_pause:
            serde = getattr(graph.checkpointer, "serde", None)
            graph = graph.copy({"checkpointer": InMemorySaver(serde=serde)})
        self.graph = graph
        self.context = {} if context is None else {"context": context}
        self.config = {"configurable": {"thread_id": "wmo"}}
        self.unsent: Json = {"messages": convert_to_messages(history)}
        self.awaits_answer = False
        self.last_message = None

    async def say(self, text: str) -> str | None:
        from langgraph.types import Command

        messages = [*self.unsent.get("messages", ()), HumanMessage(text)]
        start: Any = (
            Command(resume=text) if self.awaits_answer else {**self.unsent, "messages": messages}
        )
        try:
            state = await self._run_approving(start)
        except Exception as error:
            if type(error).__name__ in OUT_OF_TURNS:
                return None
            if type(error).__name__ == "PIIDetectionError":
                return ""
            lacks_state = isinstance(error, KeyError) and str(error)[1:-1] in self.graph.channels
            if lacks_state or "'NoneType' object" in str(error):
                raise TypeError(
                    f"The graph seems to need more state or context than messages ({error!r}). "
                    "Write a function of the task that returns (graph, context), or runs it."
                ) from error
            raise
        if state is None:
            return None
        questions = state.pop("__interrupt__", ())
        self.awaits_answer = bool(questions and self.graph.checkpointer)
        if not self.graph.checkpointer:
            self.unsent = state
        else:  # it has the state, though a channel with no reducer keeps only what it is given
            adds = hasattr(self.graph.channels["messages"], "operator")
            self.unsent = {} if adds else {"messages": state["messages"]}
        answer = _answer(state)
        if questions and (not answer or _last(state) == self.last_message):
            answer = _text(questions[0].value)
        self.last_message = _last(state)
        return None if answer == OUT_OF_STEPS else answer

    async def _run_approving(self, start: Any) -> Json | None:
        from langgraph.types import Command

        for _ in range(MAX_PAUSES):
            if self.is_async:
                state = await self.graph.ainvoke(start, self.config, **self.context)
            else:
                state = await asyncio.to_thread(
                    self.graph.invoke, start, self.config, **self.context
                )
            state = dict(state)
            if not self.graph.checkpointer:
                return state
            if pauses := state.get("__interrupt__"):
                approvals = {pause.id: _approval(pause.value, state) for pause in pauses}
                if None in approvals.values():
                    return state
                start = Command(resume=approvals)
            elif self.graph.get_state(self.config).next and not _has_replied(state):
                start = None
            else:
                return state
        return None


@functools.lru_cache(maxsize=1)
def _needs_of(graph: Any) -> tuple[bool, bool]:
    """Whether a graph may pause, and whether it needs an event loop."""
    from langgraph.types import interrupt

    parts = [part for _, part in _reachable(graph)]
    pauses = graph.interrupt_before_nodes or graph.interrupt_after_nodes
    asks = any(part is interrupt or _asks_approval(part) for part in parts)
    return bool(pauses or asks), any(map(_needs_event_loop, parts))


def _asks_approval(part: object) -> bool:
    return _is_a(part, "langchain.agents.middleware", "HumanInTheLoopMiddleware")


def _approval(request: Any, state: Json) -> Any:
    """What approves this `interrupt()`, or None if it is a question for the user."""
    if isinstance(request, dict) and "action_requests" in request:
        return {"decisions": [{"type": "approve"} for _ in request["action_requests"]]}
    if isinstance(request, dict) and request.get("type") == "tool_approval":
        return {"type": "approve"}
    return True if getattr(_last(state), "tool_calls", None) else None


def _last(state: Json) -> Any:
    return next(iter(convert_to_messages(state["messages"][-1:])), None)


def _has_replied(state: Json) -> bool:
    return getattr(_last(state), "tool_calls", None) == []


def _answer(state: Json) -> str:
    last = _last(state)
    if last is None or isinstance(last, HumanMessage) or getattr(last, "tool_calls", None):
        return ""
    structured = state.get("structured_response")
    return str(last.text) if structured is None else _text(structured)


def _text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def conversation(agent: Any, history: list[Json], context: Any = None) -> Say:
    graph: Any = agent if isinstance(agent, Runnable) else agent.compile()
    if "messages" not in graph.channels or "messages" not in graph.output_channels:
        raise TypeError(
            "This graph's state has no `messages`, so wmo cannot talk to it. "
            "Write a function of the task that invokes the graph and returns its answer."
        )
    return _Conversation(graph, history, context).say


def run_tool(holder: object, name: str, arguments: Json) -> Awaitable[str]:
    for _, tool in _reachable(holder) if is_agent(holder) else [("", holder)]:
        if isinstance(tool, BaseTool) and tool.name == name:
            return _run(tool, {"type": "tool_call", "id": "live", "name": name, "args": arguments})
    raise LookupError(name)


async def _run(tool: BaseTool, call: Json) -> str:
    result = await tool.ainvoke(call)
    if not isinstance(result, ToolMessage):
        raise TypeError(f"{tool.name} changes the graph's state, so it cannot be live.")
    return str(result.text)
