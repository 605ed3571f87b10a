"""An assumed answer, and how it reads once it is in an episode's history."""

from collections.abc import Iterable, Sequence

from wmo_core import Observation, Step
from wmo_world.calls import ASSUMED, Call

# What an answer may list as `guessed`, besides the names of fields.
EVERYTHING = "(all)"
IDS_AND_TIMES = "(ids and times)"  # those in a sentence
OUTCOME = "(outcome)"  # whether the call would have gone through at all


def assumed(content: str, guessed: Iterable[str] = (), *, is_error: bool = False) -> Observation:
    notes = {"guessed": list(dict.fromkeys(guessed))}
    return Observation(content=content, is_error=is_error, metadata=notes)


def guessed_in(observation: Observation) -> list[str]:
    return list(observation.metadata.get("guessed", []))


def taken_as_true(steps: Sequence[Step]) -> list[Call]:
    """The history with earlier assumed answers taken as true, so that later ones fit them."""
    calls = []
    for step in steps:
        seen = step.observation
        if seen.metadata.get("source") == ASSUMED:
            seen = assumed(seen.content, guessed_in(seen), is_error=seen.is_error)
        calls.append(Call(step.action, seen))
    return calls
