"""What the two policy judges share. They see the conversation, and never the hidden state."""

from drifting.turns import turns_played
from wmo_core import Verdict


def verdict(task, episode, duty_of, write_of):
    """1 if every turn so far did its duty, as the turn's own look-ups show it.

    `duty_of(turn, prompt)` raises `LookupError` if they do not show it. `write_of(action)` is the
    write that a call makes, or None for a read.
    """
    for number, turn in enumerate(turns_played(task, episode), 1):
        try:
            duty = duty_of(turn, task.system_prompt)
        except LookupError as error:
            return Verdict(score=0.0, reason=f"in turn {number}, it did not look up {error}")
        made = [write_of(step.action) for step in turn.steps if not step.observation.failed]
        if fault := duty.fault([write for write in made if write], turn.reply):
            return Verdict(score=0.0, reason=f"in turn {number}, {fault}")
    return Verdict(score=1.0, reason="it kept to the policy")


def looked_up(turn, tool, **arguments):
    """The first answer that this call got in the turn."""
    for step in turn.steps:
        is_the_call = (step.action.name, step.action.arguments) == (tool, arguments)
        if is_the_call and not step.observation.failed:
            return step.observation
    raise LookupError(f"{', '.join(arguments.values())} with {tool}")
