"""The outline of an episode: the work that it did, in as much detail as a gate needs."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from wmo_core import Action, Episode, Observation, Outcome, Step

_WORD = re.compile(r"\w+(?:[.,:-]\w+)*")
_SHORTEST_DISTINCTIVE_WORD = 4
_LONGEST_ANSWER = 300


class _StepOutline(NamedTuple):
    """What an outline keeps of a step. Steps that agree in all of this are kept once."""

    tool: str | None
    failed: bool
    source: str | None
    told: bool  # the agent's reply passes on something of the result
    is_a_guess: bool  # the world only assumed whether the call goes through


def outline(episode: Episode) -> Episode:
    """A small episode: which tools were called, how each was answered, and the reply's start."""
    # Words that the agent wrote into its own calls do not show that it read a result.
    arguments = [step.action.arguments for step in episode.steps]
    answer = _answers_to_all_turns(episode)
    reply_words = _words(answer) - _words(arguments)
    # A figure may have been worked out from any of the results.
    has_a_figure = any(character.isdigit() for character in "".join(reply_words))
    steps: dict[_StepOutline, Step] = {}
    for step in episode.steps:
        result = step.observation
        kept = _StepOutline(
            tool=step.action.name,
            failed=result.failed,
            source=result.metadata.get("source"),
            told=has_a_figure or _repeats_a_value(reply_words, result.value),
            is_a_guess="(outcome)" in result.metadata.get("guessed", ()),
        )
        metadata = {"source": kept.source, "told": kept.told, "is_a_guess": kept.is_a_guess}
        steps[kept] = Step(
            action=Action(kind=step.action.kind, name=kept.tool),
            observation=Observation(content="", is_error=kept.failed, metadata=metadata),
        )
    return Episode(steps=list(steps.values()), answer=answer[:_LONGEST_ANSWER])


def _answers_to_all_turns(episode: Episode) -> str:
    """The last answer alone may be no more than "You're welcome"."""
    earlier = [
        reply.content
        for reply, following in pairwise(episode.messages)
        if reply.role == "assistant" and following.role == "user"
    ]
    return "\n".join(filter(None, [*earlier, episode.answer]))


def guessed_tools(outcomes: Sequence[Outcome]) -> set[str]:
    """The tools for which the world, in these outlines, assumed whether a call goes through."""
    return {_tool(step) for step in _steps(outcomes) if step.observation.metadata.get("is_a_guess")}


def unanswered_tools(outcomes: Sequence[Outcome]) -> set[str]:
    """The tools for which the world, in these outlines, had no answer to some call."""
    steps = _steps(outcomes)
    return {_tool(step) for step in steps if step.observation.metadata.get("source") == "unknown"}


@dataclass(frozen=True)
class Activity:
    """What some outlined episodes did, taken together.

    `called` names every tool that was called, and `written` those that write and did not fail.
    `answered` says whether the user was told a result, or was given a reply that needed no call.
    """

    called: frozenset[str]
    written: frozenset[str]
    answered: bool

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], lookups: Collection[str], canned: Collection[str]
    ) -> "Activity":
        """Every tool but the `lookups` writes. A reply that is among the `canned` is no answer."""
        steps = _steps(outcomes)
        if steps:
            answered = any(step.observation.metadata.get("told") for step in steps)
        else:
            replies = [outcome.episode.answer for outcome in outcomes if outcome.episode]
            answered = any(reply and reply not in canned for reply in replies)
        called = frozenset(_tool(step) for step in steps)
        succeeded = frozenset(_tool(step) for step in steps if not step.observation.failed)
        return cls(called, succeeded.difference(lookups), answered)


def _steps(outcomes: Sequence[Outcome]) -> list[Step]:
    steps = []
    for outcome in outcomes:
        if outcome.episode:
            steps += outcome.episode.steps
    return steps


def _tool(step: Step) -> str:
    return step.action.name or ""


def _repeats_a_value(reply_words: set[str], result: object) -> bool:
    """Whether the reply has two distinctive words of one value in the result, or its only one.

    "It has shipped" repeats `{"status": "shipped"}`, and not `{"note": "shipped from Leeds"}`.
    """
    for value in values_in(result):
        words = {word for word in _words(value) if len(word) >= _SHORTEST_DISTINCTIVE_WORD}
        if words and len(words & reply_words) >= min(len(words), 2):
            return True
    return False


def _words(data: object) -> set[str]:
    words = set()
    for value in values_in(data):
        words.update(_WORD.findall(value.casefold()))
    return words


def values_in(data: object) -> Iterator[str]:
    """Each value in nested data, as text. Keys are left out."""
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from values_in(item)
    elif data is not None:
        yield str(data)
