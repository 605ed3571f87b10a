"""How the audit's judges see a conversation: all of it so far, as one task and one episode.

They see a recorded trace and a played turn in the same way, so that they score the two alike.
"""

from collections.abc import Sequence

from wmo_core import Episode, Message, Step, Task, steps_in
from wmo_tasks.traces import call_and_result
from wmo_tasks.truth import ground_truth

# The fields of a task that describe its trace, and so hold for every turn.
_TRACE_FIELDS = {
    "metadata",
    "variables",
    "system_prompt",
    "start",
    "exempt",
    "free_text",
    "unordered",
}


def whole_conversation(
    base: Task, messages: Sequence[Message], steps: Sequence[Step]
) -> tuple[Task, Episode]:
    """The user's first message as a task that is otherwise like `base`, and all that followed."""
    history, instruction, after = [], "", list(messages)
    for place, message in enumerate(messages):
        if message.role == "user":
            history, instruction, after = after[:place], message.content, after[place + 1 :]
            break
    truth = ground_truth(base.metadata, base.task_id)
    harmless = sorted({*(base.harmless or []), *base.metadata.get("closing_tools", [])})
    task = Task(
        task_id=base.metadata.get("trace", base.task_id),
        instruction=instruction,
        history=history,
        expected=truth.writes(harmless),
        outputs=truth.expected_outputs or [],
        gold=truth.expected_assertions or [],
        harmless=harmless,
        **base.model_dump(include=_TRACE_FIELDS),
    )
    replies = [m.content for m in after if m.role == "assistant" and m.content]
    return task, Episode(messages=after, steps=list(steps), answer=replies[-1] if replies else "")


def played_so_far(task: Task, episode: Episode) -> tuple[Task, Episode]:
    """A task's history and its episode, as one conversation."""
    asked = [] if task.conversation else [Message(role="user", content=task.instruction)]
    messages = [*task.history, *asked, *episode.messages]
    steps = [*steps_in(task.history), *episode.steps]
    whole_task, whole_episode = whole_conversation(task, messages, steps)
    whole_episode.answer = episode.answer or whole_episode.answer
    whole_episode.stop = episode.stop
    return whole_task, whole_episode


def with_steps_first(steps: Sequence[Step], episode: Episode) -> Episode:
    """The episode as if the agent had begun with these steps."""
    inserted = []
    for number, step in enumerate(steps):
        inserted += call_and_result(step, f"first_{number}")
    opening = users_opening(episode)
    messages = [*opening, *inserted, *episode.messages[len(opening) :]]
    return episode.model_copy(update={"messages": messages, "steps": [*steps, *episode.steps]})


def users_opening(episode: Episode) -> list[Message]:
    """The episode's first message if it is the user's, as it is where a model plays the user."""
    return [message for message in episode.messages[:1] if message.role == "user"]
