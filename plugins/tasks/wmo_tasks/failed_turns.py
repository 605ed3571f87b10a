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
    base: Task,
    messages: Sequence[Message],
    judgements: Mapping[str, Judgement],
    no_call_requests: Sequence[set[str]],
) -> Task | None:
    """The first turn that a judge blames, to be checked by that judge.

    `no_call_requests` holds the words of requests that were served well with no call.
    """
    blamed = [found.wrong_turn for found in judgements.values() if found.wrong_turn is not None]
    if not blamed:
        return None
    turn = next(turn for turn in turns_of(messages) if turn.start == min(blamed))
    task = task_at(base, messages, turn, judgements)
    guard_against_doing_less(task, messages[: turn.start + 1], turn.reply, no_call_requests)
    task.follow_ups = follow_ups(task, messages, turn)
    failing = [found for found in judgements.values() if found.score != 1]
    following = [one for one in turns_of(messages) if one.start > turn.start]
    for later in following[: len(task.follow_ups)]:
        if all(later.start in (*one.right_turns, *one.right_later_turns) for one in failing):
            written = [call.name for call in writes_that_worked(later, task.harmless or [])]
            task.follow_up_writes = list(dict.fromkeys([*task.follow_up_writes, *written]))
    return task


def guard_against_doing_less(
    task: Task,
    request: Sequence[Message],
    reply: Sequence[Message],
    no_call_requests: Sequence[set[str]],
) -> None:
    """Set `must_act` and `lookups`, so that the task cannot be passed by doing less.

    A judge that looks for one mistake would pass an agent that does nothing, or does not look.
    """
    harmless, steps = task.harmless or [], steps_in(reply)
    asked = request_words(request)
    looked_up = any(step.action.name in harmless for step in steps)
    task.must_act = looked_up and not any(_alike(asked, other) for other in no_call_requests)
    task.lookups = list(takewhile(lambda step: step.action.name in harmless, steps))


def truth_task(
    base: Task, messages: Sequence[Message], truth: GroundTruth, hand_offs: Collection[str]
) -> Task | None:
    """The first turn that departs from the benchmark's ground truth, to be checked by that."""
    harmless = sorted({*(base.harmless or []), *hand_offs})
    pending = truth.writes(harmless)
    turns = [turn for turn in turns_of(messages) if turn.reply]
    if pending is None or not turns:
        return None
    base = base.model_copy(update={"harmless": harmless})

    pending_at: dict[int, list[ToolCall]] = {}
    for turn in turns:
        pending_at[turn.start] = pending
        made = writes_that_worked(turn, harmless)
        left = _still_pending(pending, made, base)
        if left is None:
            task = task_at(base, messages, turn, {})
            task.expected = [call for call in pending if _was_attempted(call, made)]
            # The user may not have asked for the other writes yet, so they are only allowed.
            task.optional = [call for call in pending if call not in task.expected]
            return task
        pending = left

    # No write was wrong, so the agent left out a write or an output. Its last action is to blame.
    unsaid = _unsaid(truth.expected_outputs or [], messages)
    if not pending and not unsaid:
        return None
    turns_with_calls = [turn for turn in turns if turn.calls]
    last = (turns_with_calls or turns)[-1]
    task = task_at(base, messages, last, {})
    task.expected = pending_at[last.start]
    task.outputs = [] if pending else unsaid
    return task


def request_words(messages: Sequence[Message]) -> set[str]:
    asked = " ".join(message.content for message in messages if message.role == "user")
    return set(re.findall(r"\b[^\W\d_]+\b", asked.lower()))


def _alike(one: set[str], other: set[str]) -> bool:
    return len(one & other) >= ALIKE * len(one | other)


def writes_that_worked(turn: Turn, harmless: Collection[str]) -> list[ToolCall]:
    return [
        call
        for call, result in calls_in(turn.reply, inner=True)
        if call.name not in harmless and result is not None and not result.is_error
    ]


def _still_pending(
    pending: Sequence[ToolCall], made: Sequence[ToolCall], base: Task
) -> list[ToolCall] | None:
    """The expected writes that are left after those that were `made`. None if one was wrong."""
    left = list(pending)
    for call in made:
        key = comparison_key(call, base)
        same = [expected for expected in left if comparison_key(expected, base) == key]
        if not same:
            return None
        left.remove(same[0])
    return left


def _unsaid(outputs: Sequence[str], messages: Sequence[Message]) -> list[str]:
    said = " ".join(m.content for m in messages if m.role == "assistant").replace(",", "").lower()
    return [output for output in outputs if output.lower() not in said]


def _was_attempted(expected: ToolCall, made: Sequence[ToolCall]) -> bool:
    """Whether some call has this write's tool and first argument, be the rest right or wrong."""
    subject = next(iter(expected.arguments.items()), None)
    return any(
        call.name == expected.name and (subject is None or subject in call.arguments.items())
        for call in made
    )


def comparison_key(call: ToolCall, base: Task) -> str:
    action = Action.of(call).without({*base.exempt, *(base.free_text or [])})
    return action.in_order(base.unordered or []).key()
