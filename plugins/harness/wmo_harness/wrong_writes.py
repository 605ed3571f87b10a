"""Tell an episode that had failed for good before the world first answered `unknown`."""

from collections.abc import Sequence

from wmo_core import Action, Episode, Judge, Message, Observation, Step, Task, ToolCall, Verdict
from wmo_harness.kit import episode_of


def came_before_an_unknown(judge: Judge, task: Task, episode: Episode) -> bool:
    """Whether the judge objects to a write that went through before the first `unknown` answer.

    An episode that is cut short also fails for work that it has yet to do. So the judge is given a
    task that leaves nothing to do. It must fail the steps before the `unknown`, and pass both the
    steps before the first write and an episode of just the right calls.
    """
    sources = [step.observation.metadata.get("source") for step in episode.steps]
    if "unknown" not in sources:
        return False
    known = episode.steps[: sources.index("unknown")]
    writes = [number for number, step in enumerate(known) if _is_a_write(task, step)]
    results = [message for message in episode.messages if message.role == "tool"]
    if not writes or len(results) != len(episode.steps):  # the messages cannot be cut to match
        return False

    undemanding = _with_nothing_to_do(task)

    def score(played: Episode) -> float | None:
        return Verdict.of(judge, undemanding, played).score

    if score(_first_steps(episode, len(known))) != 0:
        return False
    if score(_first_steps(episode, writes[0])) != 1:
        return False
    return not task.expected or score(_only(task.expected, episode.answer)) == 1


def _is_a_write(task: Task, step: Step) -> bool:
    return step.action.name not in (task.harmless or []) and not step.observation.failed


def _with_nothing_to_do(task: Task) -> Task:
    """The calls that were expected are now only allowed."""
    return task.model_copy(
        update={
            "expected": None if task.expected is None else [],
            "optional": [*task.optional, *(task.expected or [])],
            "outputs": [],
            "gold": [],
            "must_act": False,
            "follow_up_writes": [],
        }
    )


def _first_steps(episode: Episode, count: int) -> Episode:
    """The episode as if it had given its last word after so many steps."""
    messages: list[Message] = []
    calls_left = results_left = count
    for message in episode.messages:
        if message.tool_calls and not calls_left:
            break
        if message.role == "tool":
            if not results_left:
                break
            results_left -= 1
        kept = message.tool_calls[:calls_left]
        calls_left -= len(kept)
        messages.append(message.model_copy(update={"tool_calls": kept}))
    return Episode(messages=messages, steps=episode.steps[:count], answer=episode.answer)


def _only(calls: Sequence[ToolCall], answer: str) -> Episode:
    steps = [Step(action=Action.of(call), observation=Observation(content="")) for call in calls]
    return episode_of(steps).model_copy(update={"answer": answer})
