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
_STOP_WORDS_TEXT = """
a about all an and any are as at be been but by can could do does for from has have how i if in
is it its me my of on or our please so that the their them there they this to was we were what
when where which will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
_MANY_WORDS = 3


def missing_lookups(
    task: Task, lookups: Sequence[Action], episode: Episode, comparer: Comparer, *, wrote: bool
) -> list[Action]:
    """`lookups` are the expected calls that change nothing, and `wrote` says if others do."""
    wanted = list({action.key(): action for action in lookups}.values())
    recorded = {step.action.key(): step for step in steps_in(task.reference)}
    if not all(action.key() in recorded for action in wanted):
        # Someone wrote these down on purpose, so each is required.
        return [action for action in wanted if not _was_made(action, None, episode, comparer)]
    if wrote or not wanted:
        return []
    steps = [recorded[action.key()] for action in wanted]
    facts = _facts_told(task, steps)
    missing = []
    for step in _needed(task, steps, facts, comparer):
        if _was_made(step.action, step.observation, episode, comparer):
            continue
        if not _told_another_way(step.action, facts, task, episode, comparer):
            missing.append(step.action)
    return missing


def _facts_told(task: Task, steps: Sequence[Step]) -> set[str]:
    """The words that the recorded answer took from results, and not from the user."""
    answer = _words(m.content for m in task.reference if m.role == "assistant")
    return (answer & _words_shown(steps)) - _words_asked(task) - _words(task.variables.values())


def _needed(task: Task, steps: Sequence[Step], facts: set[str], comparer: Comparer) -> list[Step]:
    """The fewest look-ups that give the facts, and those of what the user named."""
    reads = [step for step in steps if step.action.name in (task.harmless or [])] or list(steps)
    needed = _fewest_that_show(facts, reads)
    asked = _words_asked(task)
    for step in reads:
        subject = _words(_values(step.action.arguments))
        if subject and subject <= asked and not comparer.free_text(step.action):
            needed.append(step)
    return [step for step in reads if step in needed]


def _fewest_that_show(facts: set[str], reads: Sequence[Step]) -> list[Step]:
    """A greedy cover of the facts. Where there are none, the last look-up stands for them."""
    chosen: list[Step] = []
    uncovered = set(facts)
    while True:
        best = max(reversed(reads), key=lambda step: len(uncovered & _words_shown([step])))
        gained = uncovered & _words_shown([best])
        if chosen and not _is_no_coincidence(gained, best):
            return chosen
        chosen.append(best)
        uncovered -= gained


def _is_no_coincidence(words: set[str], step: Step) -> bool:
    """Whether an answer has these words from this step: they are many, or one is a value or id.

    An answer may share a word or two with a long text that it owes nothing to.
    """
    values = {text.casefold() for text in _values(step.observation.value)}
    return len(words) >= _MANY_WORDS or any(word in values or not word.isalpha() for word in words)


def _was_made(
    action: Action, result: Observation | None, episode: Episode, comparer: Comparer
) -> bool:
    """Whether the episode made the look-up. A query in other words counts if it finds the same.

    Where no `result` was recorded, it counts if it shares a word.
    """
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
    return bool(wanted) and len(wanted & _words_shown([step])) >= 0.75 * len(wanted)


def _told_another_way(
    action: Action, facts: set[str], task: Task, episode: Episode, comparer: Comparer
) -> bool:
    """Whether other calls showed the facts and the look-up's subject, and the agent told them."""
    if not facts or not facts <= _words(replies(episode)):
        return False
    steps = [*steps_in(task.history), *episode.steps]
    worked = [step for step in steps if not step.observation.failed]
    shown = _words_shown(worked)
    passed_in = _words(_values([step.action.arguments for step in worked]))
    free_text = comparer.free_text(action)
    subject = [value for name, value in action.arguments.items() if name not in free_text]
    return facts <= shown and _words(_values(subject)) <= shown | passed_in


def _words_asked(task: Task) -> set[str]:
    earlier = [m.content for m in (*task.history, *task.reference) if m.role == "user"]
    return _words([*earlier, task.instruction])


def _words_shown(steps: Iterable[Step]) -> set[str]:
    return _words(text for step in steps for text in _values(step.observation.value))


def _values(value: Any) -> Iterator[str]:
    """Every value inside, as text. The names of fields are left out, and 5.0 is "5"."""
    if isinstance(value, dict):
        yield from _values(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None:
        yield f"{value:g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())} - _STOP_WORDS
