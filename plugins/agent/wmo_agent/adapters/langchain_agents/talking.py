"""Hold a conversation with a graph, through its pauses."""

from __future__ import annotations

import asyncio
import functools
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable
from pydantic_core import to_json

from .parts import is_a, reachable

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Json, Say


MAX_PAUSES = 50
WRAPPING_HOOKS = ("wrap_model_call", "wrap_tool_call")
OUT_OF_TURNS = ("GraphRecursionError", "ModelCallLimitExceededError", "ToolCallLimitExceededError")
OUT_OF_STEPS = "Sorry, need more steps to process this request."


def _needs_event_loop(part: Any) -> bool:
    """Whether this part has only an async form. Another may have only a sync one."""
    if is_a(part, "langchain.agents.middleware", "AgentMiddleware"):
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

    parts = [part for _, part in reachable(graph)]
    pauses = graph.interrupt_before_nodes or graph.interrupt_after_nodes
    asks = any(part is interrupt or _asks_approval(part) for part in parts)
    return bool(pauses or asks), any(map(_needs_event_loop, parts))


def _asks_approval(part: object) -> bool:
    return is_a(part, "langchain.agents.middleware", "HumanInTheLoopMiddleware")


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
