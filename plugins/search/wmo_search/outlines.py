"""The work that an episode did, in as much detail as a gate needs."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wmo_core import Action, Episode, Observation, Outcome, Step

_WORD = re.compile(r"\w+(?:[.,:-]\w+)*")
_LONGEST_ANSWER = 300


@dataclass(frozen=True)
class Work:
    """The tools that were `tried`, the writes that `worked`, and whether the user got an answer."""

    tried: frozenset[str]
    worked: frozenset[str]
    answered: bool

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], harmless: Collection[str], canned: Collection[str]
    ) -> "Work":
        """What any of these outlined episodes did. A `canned` reply answers nothing."""
        episodes = [outcome.episode for outcome in outcomes if outcome.episode]
        steps = [step for episode in episodes for step in episode.steps]
        worked = {step.action.name or "" for step in steps if not step.observation.failed}
        if steps:
            answered = any(step.observation.metadata.get("told") for step in steps)
        else:
            answered = any(episode.answer and episode.answer not in canned for episode in episodes)
        tried = frozenset(step.action.name or "" for step in steps)
        return cls(tried, frozenset(worked - set(harmless)), answered)


def outline(episode: Episode) -> Episode:
    """Which tools were called, how each was answered, and whether the reply `told` of it."""
    steps = {}
    given = _words([step.action.arguments for step in episode.steps])
    said = _words(episode.answer) - given
    has_a_figure = any(character.isdigit() for word in said for character in word)
    for step in episode.steps:
        action, seen = step.action, step.observation
        told = has_a_figure or _repeats_a_value(said, seen.value)
        is_a_guess = "(outcome)" in seen.metadata.get("guessed", ())
        notes = {"source": seen.metadata.get("source"), "told": told, "is_a_guess": is_a_guess}
        steps[action.name, seen.failed, *notes.values()] = Step(
            action=Action(kind=action.kind, name=action.name),
            observation=Observation(content="", is_error=seen.failed, metadata=notes),
        )
    return Episode(steps=list(steps.values()), answer=episode.answer[:_LONGEST_ANSWER])


def guessed_tools(outcomes: Sequence[Outcome]) -> set[str]:
    """The tools for which the world, in these outlines, assumed whether a call goes through."""
    steps = [step for outcome in outcomes if outcome.episode for step in outcome.episode.steps]
    return {s.action.name or "" for s in steps if s.observation.metadata.get("is_a_guess")}


def _repeats_a_value(said: set[str], result: Any) -> bool:
    """Whether the reply has a whole short value of the result, or much of a long one."""
    for value in _values(result):
        words = {word for word in _words(value) if len(word) > 3}
        if words and len(words & said) >= min(len(words), 2):
            return True
    return False


def _words(value: Any) -> set[str]:
    return {word for text in _values(value) for word in _WORD.findall(text.casefold())}


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None:
        yield str(value)
