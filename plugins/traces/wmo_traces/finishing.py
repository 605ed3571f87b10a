"""Turn what a reader yields into a whole trace."""

from dataclasses import dataclass

from wmo_core import Action, EnvState, Message, Observation, Step, ToolCall, ToolResult, Trace
from wmo_traces.json_text import is_cut
from wmo_traces.pairing import pair

_NO_STATE = EnvState()  # shared, since copying the default costs more than the rest of a step


@dataclass(frozen=True)
class Finished:
    trace: Trace
    unanswered: int
    lost: list[str]


def finish(trace: Trace, reader: str) -> Finished:
    """Whatever the reader filled in stands."""
    prompts = dict.fromkeys(m.content for m in trace.messages if m.role == "system")
    logged = [m for m in trace.messages if m.role != "system"] or _messages_of(trace)
    for message in logged:
        if message.role == "tool" and message.content.lstrip().startswith("{"):
            # Frameworks flag only a tool that raised, and many a tool returns its error instead.
            message.is_error = message.is_error or Observation(content=message.content).failed
    paired = pair(logged)
    task = trace.task or next((m.content for m in logged if m.role == "user"), None)
    steps = trace.steps or [
        _step(p.call, p.result, task) for p in paired.pairs if p.result is not None
    ]
    for step in steps:
        unparsed = step.action.content
        if is_cut(step.observation.content) or (unparsed and is_cut(unparsed)):
            step.observation.metadata["cut"] = True
    whole = trace.model_copy(
        update={
            "source": reader if trace.source == "unknown" else trace.source,
            "system_prompt": trace.system_prompt or "\n\n".join(prompts),
            "messages": paired.messages,
            "steps": steps,
            "task": task,
        }
    )
    return Finished(whole, sum(p.result is None for p in paired.pairs), paired.lost)


def _step(call: ToolCall, result: Message, task: str | None) -> Step:
    metadata = {"cut": True} if isinstance(result, ToolResult) and result.cut else {}
    return Step(
        action=Action.of(call),
        observation=Observation(
            content=result.content, is_error=result.is_error, metadata=metadata
        ),
        state_before=_NO_STATE,
        task=task,
        raw_span_ids=[],
    )


def _messages_of(trace: Trace) -> list[Message]:
    """The conversation of a trace that was recorded as steps alone."""
    task = trace.task or next((step.task for step in trace.steps), None)
    messages = [Message(role="user", content=task)] if task and trace.steps else []
    for step in trace.steps:
        action, seen = step.action, step.observation
        if action.name:
            call = ToolCall(name=action.name, arguments=action.arguments, unparsed=action.content)
            messages.append(Message(role="assistant", tool_calls=[call]))
            messages.append(Message(role="tool", content=seen.content, is_error=seen.is_error))
        else:
            messages.append(Message(role="assistant", content=action.content or ""))
            messages.append(Message(role="user", content=seen.content))
    return messages
