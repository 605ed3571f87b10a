"""Cut a failed trace at the turn that went wrong. Nothing that the agent did there is demanded."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from wmo_core import Action, Message, Task, ToolCall, calls_in, steps_in
from wmo_tasks.follow_ups import follow_ups
from wmo_tasks.labels import Judgement
from wmo_tasks.traces import Turn, turns_of
from wmo_tasks.truth import GroundTruth
from wmo_tasks.turns import task_at

# Two requests are alike if they share this part of their words.
ALIKE = 0.3


def judged_task(
    about: Task,
    messages: Sequence[Message],
    judgements: Mapping[str, Judgement],
    needing_no_call: Sequence[set[str]],
) -> Task | None:
    """The first turn that a judge blames, to be checked by that judge.

    `needing_no_call` holds the words of requests that were served well with no call.
    """
    blamed = [found.wrong_turn for found in judgements.values() if found.wrong_turn is not None]
    if not blamed:
        return None
    turn = next(turn for turn in turns_of(messages) if turn.start == min(blamed))
    task = task_at(about, messages, turn, judgements)
    guard_against_doing_less(task, messages[: turn.start + 1], turn.reply, needing_no_call)
    task.follow_ups = follow_ups(task, messages, turn)
    return task


def guard_against_doing_less(
    task: Task,
    request: Sequence[Message],
    reply: Sequence[Message],
    needing_no_call: Sequence[set[str]],
) -> None:
    """A judge that looks for one mistake passes an agent that does nothing, or does not look."""
    harmless, steps = task.harmless or [], steps_in(reply)
    asked = request_words(request)
    looked_up = any(step.action.name in harmless for step in steps)
    task.must_act = looked_up and not any(_alike(asked, other) for other in needing_no_call)
    task.lookups = list(takewhile(lambda step: step.action.name in harmless, steps))


def truth_task(
    about: Task, messages: Sequence[Message], truth: GroundTruth, hand_offs: Collection[str]
) -> Task | None:
    """The first turn that departs from the benchmark's ground truth, to be checked by that."""
    harmless = sorted({*(about.harmless or []), *hand_offs})
    waiting = truth.writes(harmless)
    turns = [turn for turn in turns_of(messages) if turn.reply]
    if waiting is None or not turns:
        return None
    about = about.model_copy(update={"harmless": harmless})

    before: dict[int, list[ToolCall]] = {}
    for turn in turns:
        before[turn.start] = waiting
        made = _writes_that_worked(turn, harmless)
        wrong, waiting = _unmatched(made, waiting, about)
        if wrong:
            # The user may not have asked for the other writes yet, so they are only allowed.
            due = [call for call in before[turn.start] if _stands_for(call, made)]
            task = task_at(about, messages, turn, {})
            task.expected = due
            task.optional = [call for call in before[turn.start] if call not in due]
            return task

    last = next((turn for turn in reversed(turns) if turn.calls), turns[-1])
    said = " ".join(m.content for m in messages if m.role == "assistant").replace(",", "").lower()
    unsaid = [text for text in truth.expected_outputs or [] if text.lower() not in said]
    if not (waiting or unsaid):
        return None
    task = task_at(about, messages, last, {})
    task.expected, task.outputs = before[last.start], [] if waiting else unsaid
    return task


def request_words(messages: Sequence[Message]) -> set[str]:
    asked = " ".join(message.content for message in messages if message.role == "user")
    return set(re.findall(r"\b[^\W\d_]+\b", asked.lower()))


def _alike(one: set[str], other: set[str]) -> bool:
    return len(one & other) >= ALIKE * len(one | other)


def _writes_that_worked(turn: Turn, harmless: Collection[str]) -> list[ToolCall]:
    return [
        call
        for call, result in calls_in(turn.reply)
        if call.name not in harmless and result is not None and not result.is_error
    ]


def _unmatched(
    made: Sequence[ToolCall], waiting: Sequence[ToolCall], about: Task
) -> tuple[list[ToolCall], list[ToolCall]]:
    """The writes that were not expected, and the expected ones that are still to be made."""
    wrong, left = [], list(waiting)
    for call in made:
        if same := [one for one in left if _essence(one, about) == _essence(call, about)]:
            left.remove(same[0])
        else:
            wrong.append(call)
    return wrong, left


def _stands_for(expected: ToolCall, made: Sequence[ToolCall]) -> bool:
    """Whether the turn made this write, or made it amiss: by its tool, on its first argument."""
    subject = next(iter(expected.arguments.items()), None)
    return any(
        call.name == expected.name and (subject is None or subject in call.arguments.items())
        for call in made
    )


def _essence(call: ToolCall, about: Task) -> str:
    action = Action.of(call).without({*about.exempt, *(about.free_text or [])})
    return action.in_order(about.unordered or []).key()
