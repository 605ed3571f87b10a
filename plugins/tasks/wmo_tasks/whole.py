"""How the audit's judges see a conversation: all of it so far, as one task and one episode.

They see a recorded trace and a played turn in the same way, so that they score the two alike.
"""

from collections.abc import Sequence

from wmo_core import Episode, Message, Step, Task, ToolCall, steps_in
from wmo_tasks.truth import ground_truth


def whole_conversation(
    about: Task, messages: Sequence[Message], steps: Sequence[Step]
) -> tuple[Task, Episode]:
    """The task is the user's first message. It keeps what `about` tells of the trace."""
    first = next((place for place, m in enumerate(messages) if m.role == "user"), None)
    after = list(messages if first is None else messages[first + 1 :])
    truth = ground_truth(about.metadata, about.task_id)
    harmless = sorted({*(about.harmless or []), *about.metadata.get("closing_tools", [])})
    task = Task(
        task_id=about.metadata.get("trace", about.task_id),
        instruction="" if first is None else messages[first].content,
        history=list(messages[: first or 0]),
        expected=truth.writes(harmless),
        outputs=truth.expected_outputs or [],
        gold=truth.expected_assertions or [],
        harmless=harmless,
        **about.model_dump(include=_OF_THE_TRACE),
    )
    replies = [m.content for m in after if m.role == "assistant" and m.content]
    return task, Episode(messages=after, steps=list(steps), answer=replies[-1] if replies else "")


def played_so_far(task: Task, episode: Episode) -> tuple[Task, Episode]:
    """A task's history and its episode, as one conversation."""
    asked = [] if task.conversation else [Message(role="user", content=task.instruction)]
    messages = [*task.history, *asked, *episode.messages]
    whole, played = whole_conversation(task, messages, [*steps_in(task.history), *episode.steps])
    played.answer, played.stop = episode.answer or played.answer, episode.stop
    return whole, played


def with_steps_first(steps: Sequence[Step], episode: Episode) -> Episode:
    """The episode as if the agent had begun with these steps."""
    told = []
    for number, step in enumerate(steps):
        action, seen = step.action, step.observation
        call = ToolCall(id=f"first_{number}", name=action.name or "", arguments=action.arguments)
        result = Message(
            role="tool", content=seen.content, tool_call_id=call.id, is_error=seen.is_error
        )
        told += [Message(role="assistant", tool_calls=[call]), result]
    asked = [message for message in episode.messages[:1] if message.role == "user"]
    messages = [*asked, *told, *episode.messages[len(asked) :]]
    return episode.model_copy(update={"messages": messages, "steps": [*steps, *episode.steps]})


_OF_THE_TRACE = {
    "metadata",
    "variables",
    "system_prompt",
    "start",
    "exempt",
    "free_text",
    "unordered",
}
