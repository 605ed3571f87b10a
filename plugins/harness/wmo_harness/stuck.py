"""Tell an episode that passed only because the agent gave up at a call with no known answer."""

import re

from wmo_core import Episode, Task


def gave_up_at_an_unknown(task: Task, episode: Episode) -> bool:
    """Whether the world could not answer the last call, and the agent had achieved nothing by then.

    An agent has achieved something if it made a write, or told the user a number that it looked up.
    """
    if not episode.steps or episode.steps[-1].observation.metadata.get("source") != "unknown":
        return False
    succeeded = [step for step in episode.steps if not step.observation.failed]
    harmless = task.harmless or []
    if any(step.action.name not in harmless for step in succeeded):
        return False
    looked_up = _numbers(" ".join(step.observation.content for step in succeeded))
    told = _numbers(episode.answer) - _numbers(task.instruction)
    return looked_up.isdisjoint(told)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))
