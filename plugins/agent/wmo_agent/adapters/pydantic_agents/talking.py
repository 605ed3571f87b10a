"""Hold a conversation with an agent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import pydantic_ai
from pydantic_ai import RunContext, messages
from pydantic_core import to_json

from .tools import the_world

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Json, Say

NEEDS_DEPS = "The agent needs its deps. Write a function of the task that returns (agent, deps)."


class MissingDeps:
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
        deps = MissingDeps()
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
            if lacks_deps or NEEDS_DEPS in str(error) or MissingDeps.__name__ in str(error):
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
        answer = await the_world().acall(call.tool_name, call.args_as_dict())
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
