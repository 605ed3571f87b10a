"""Which of a task's look-ups an episode had to make, and left out.

A recorded agent makes look-ups that it could have done without. Where the turn's writes show that
the job was done, none is required. Otherwise those that its answer rests on are, unless the episode
finds the same facts another way and tells them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wmo_core import Action, Episode, Observation, Step, Task, steps_in
from wmo_judges.comparing import Comparer
from wmo_judges.outputs import replies

_WORD = re.compile(r"\w+(?:[.:-]\w+)*")
_FILLER_TEXT = """
a about all an and any are as at be been but by can could do does for from has have how i if in
is it its me my of on or our please so that the their them there they this to was we were what
when where which will with would you your
"""
_FILLER = frozenset(_FILLER_TEXT.split())
_MANY_WORDS = 3


def missing_lookups(
    task: Task, lookups: Sequence[Action], episode: Episode, comparer: Comparer, *, wrote: bool
) -> list[Action]:
    """`lookups` are the expected calls that change nothing, and `wrote` says if others do."""
    wanted = list({action.key(): action for action in lookups}.values())
    recorded = {step.action.key(): step for step in steps_in(task.reference)}
    if not all(action.key() in recorded for action in wanted):
        # Someone wrote these down on purpose, so each is required.
        return [action for action in wanted if not _made(action, None, episode, comparer)]
    if wrote or not wanted:
        return []
    steps = [recorded[action.key()] for action in wanted]
    facts = _facts_told(task, steps)
    return [
        step.action
        for step in _needed(task, steps, facts, comparer)
        if not _made(step.action, step.observation, episode, comparer)
        and not _told_another_way(step.action, facts, task, episode, comparer)
    ]


def _facts_told(task: Task, steps: Sequence[Step]) -> set[str]:
    """The words that the recorded answer took from results, and not from the user."""
    answer = _words(m.content for m in task.reference if m.role == "assistant")
    return (answer & _shown(steps)) - _asked(task) - _words(task.variables.values())


def _needed(task: Task, steps: Sequence[Step], facts: set[str], comparer: Comparer) -> list[Step]:
    """The fewest look-ups that give the facts, and those of what the user named.

    Where the answer shows no facts, the last look-up stands for them.
    """
    reads = [step for step in steps if step.action.name in (task.harmless or [])] or list(steps)
    needed: list[Step] = []
    uncovered = set(facts)
    while True:
        best = max(reversed(reads), key=lambda step: len(uncovered & _shown([step])))
        gained = uncovered & _shown([best])
        if needed and not _is_no_coincidence(gained, best):
            break
        needed.append(best)
        uncovered -= gained
    asked = _asked(task)
    for step in reads:
        subject = _words(_values(step.action.arguments))
        if subject and subject <= asked and not comparer.free_text(step.action):
            needed.append(step)
    return [step for step in reads if step in needed]


def _is_no_coincidence(words: set[str], step: Step) -> bool:
    """An answer may share a word or two with a long text that it owes nothing to."""
    values = {text.casefold() for text in _values(step.observation.value)}
    return len(words) >= _MANY_WORDS or any(word in values or not word.isalpha() for word in words)


def _made(action: Action, result: Observation | None, episode: Episode, comparer: Comparer) -> bool:
    """A query in other words is the same look-up if it finds the same."""
    query = _words(comparer.free_text(action).values())
    for step in episode.steps:
        if comparer.key(step.action) != comparer.key(action):
            continue
        own_query = _words(comparer.free_text(step.action).values())
        if own_query == query or (result is not None and _finds_the_same(step, result)):
            return True
        if result is None and own_query & query:
            return True
    return False


def _finds_the_same(step: Step, recorded: Observation) -> bool:
    """Whether it shows most of what the recorded search did. A reply may repeat its query."""
    if step.observation.matches(recorded) or (step.observation.failed and recorded.failed):
        return step.observation.metadata.get("source") != "unknown"
    wanted = _words(_values(recorded.value))
    return bool(wanted) and 4 * len(wanted & _shown([step])) >= 3 * len(wanted)


def _told_another_way(
    action: Action, facts: set[str], task: Task, episode: Episode, comparer: Comparer
) -> bool:
    seen = [s for s in (*steps_in(task.history), *episode.steps) if not s.observation.failed]
    arguments = {k: v for k, v in action.arguments.items() if k not in comparer.free_text(action)}
    touched = _shown(seen) | _words(_values([step.action.arguments for step in seen]))
    found = facts <= _shown(seen) and _words(_values(arguments)) <= touched
    return bool(facts) and found and facts <= _words(replies(episode))


def _asked(task: Task) -> set[str]:
    earlier = [m.content for m in (*task.history, *task.reference) if m.role == "user"]
    return _words([*earlier, task.instruction])


def _shown(steps: Iterable[Step]) -> set[str]:
    return _words(text for step in steps for text in _values(step.observation.value))


def _values(value: Any) -> Iterator[str]:
    """Every value inside, as text. The names of fields are no facts."""
    if isinstance(value, dict):
        yield from _values(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None:
        yield f"{value:g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())} - _FILLER
