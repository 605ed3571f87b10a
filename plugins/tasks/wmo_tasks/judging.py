"""Have a judge score a recorded trace, and find the turn in which a failed one went wrong."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import pairwise

from wmo_core import Judge, Message, Step, Task, Verdict, steps_in
from wmo_tasks.labels import Fault, Judgement
from wmo_tasks.traces import Turn, call_and_result, turns_of
from wmo_tasks.whole_conversation import whole_conversation


class _Steps:
    """A conversation's steps, made once for all the times that a part of it is judged."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._steps: list[Step] = []
        self._count_before = {0: 0}
        ends = [place for place, message in enumerate(messages) if message.role == "user"]
        for start, end in pairwise([0, *ends, len(messages)]):
            self._steps += steps_in(messages[start:end])
            self._count_before[end] = len(self._steps)

    def up_to(self, end: int) -> list[Step]:
        if end in self._count_before:
            return self._steps[: self._count_before[end]]
        return steps_in(self._messages[:end])


def judge_trace(judge: Judge, base: Task, messages: Sequence[Message]) -> Judgement:
    """Judge the whole conversation, and then as it stood at the end of each turn."""

    steps = _Steps(messages)

    @cache
    def verdict_up_to(end: int) -> Verdict:
        return Verdict.of(judge, *whole_conversation(base, messages[:end], steps.up_to(end)))

    verdict = verdict_up_to(len(messages))
    judgement = Judgement(score=verdict.score, reason=verdict.reason)
    if verdict.score is None:
        return judgement

    turns, harmless = turns_of(messages), base.harmless or []
    judgement.right_turns = [
        turn.start for turn in turns if turn.reply and verdict_up_to(turn.end).score == 1
    ]
    if verdict.score == 1:
        return judgement

    judgement.wrong_turn = _wrong_turn(turns, judgement, verdict_up_to, harmless)
    from_the_wrong_one = [turn for turn in turns if turn.start >= (judgement.wrong_turn or 0)]
    if from_the_wrong_one:
        judgement.wrong_message = _decisive_message(from_the_wrong_one[0], harmless)
        judgement.right_later_turns = _right_later_turns(judge, base, messages, from_the_wrong_one)
    for name in _failed_criteria(verdict):
        failing = (
            _decisive_message(turn, harmless)
            for turn in from_the_wrong_one
            if name in _failed_criteria(verdict_up_to(turn.end))
        )
        judgement.faults.append(
            Fault(name=name, reason=verdict.reason, message=next(failing, None))
        )
    return judgement


def _failed_criteria(verdict: Verdict) -> list[str]:
    return [name for name, score in verdict.criteria.items() if score < 1]


def _right_later_turns(
    judge: Judge, base: Task, messages: Sequence[Message], turns: Sequence[Turn]
) -> list[int]:
    """Of the turns after the first, which went wrong, those whose writes the judge accepts.

    The whole conversation fails whatever they did. So it is judged with the mistakes taken out.
    """
    harmless = base.harmless or []
    wrong, *later = turns
    mended = [*messages[: wrong.start], *_only_lookups(messages, wrong, harmless)]
    right = []
    for turn in later:
        longer = [*mended, *messages[turn.start : turn.end]]
        if not turn.writes(harmless):
            mended = longer
        elif Verdict.of(judge, *whole_conversation(base, longer, steps_in(longer))).score == 1:
            mended = longer
            right.append(turn.start)
        else:
            mended += _only_lookups(messages, turn, harmless)
    return right


def _only_lookups(
    messages: Sequence[Message], turn: Turn, harmless: Collection[str]
) -> list[Message]:
    """The turn's request, and what the agent read for it."""
    kept = [messages[turn.start]]
    for number, step in enumerate(steps_in(turn.reply)):
        if step.action.name in harmless:
            kept += call_and_result(step, f"lookup_{turn.start}_{number}")
    return kept


def _decisive_message(turn: Turn, harmless: Collection[str]) -> int:
    """The place of the turn's first write, or else of its last message."""
    for place, message in enumerate(turn.reply, turn.start + 1):
        if any(call.name not in harmless for call in message.tool_calls):
            return place
    return turn.end - 1


def _wrong_turn(
    turns: Sequence[Turn],
    judgement: Judgement,
    verdict_up_to: Callable[[int], Verdict],
    harmless: Collection[str],
) -> int | None:
    """The start of the turn to blame, which is among those after the last one that passed."""
    last_right = max(judgement.right_turns, default=-1)
    later = [turn for turn in turns if turn.reply and turn.start > last_right]
    suspects = [turn for turn in later if verdict_up_to(turn.end).score is not None]
    if not suspects:  # the agent never answered the user's last message
        return turns[-1].start if turns else None
    first = suspects[0]
    # If the conversation still passes with the user's message, the reply is what broke it.
    if len(suspects) == 1 or verdict_up_to(first.start + 1).score == 1:
        return first.start
    same_fault = [turn for turn in suspects if verdict_up_to(turn.end).reason == judgement.reason]
    return _decisive_turn(suspects, same_fault, harmless).start


def _decisive_turn(
    suspects: Sequence[Turn], same_fault: Sequence[Turn], harmless: Collection[str]
) -> Turn:
    """The turn to blame, for a judge that fails a conversation until its job is done.

    Such a judge also fails a turn that only asked "shall I go ahead?". The blame goes to a turn
    that committed to something: by a write, or else by a reply that asks nothing. `same_fault` are
    the turns that fail for the same reason as the whole conversation.
    """
    writing = [turn for turn in suspects if turn.writes(harmless)]
    committed = [turn for turn in suspects if turn in writing or not turn.asks]
    if not committed:
        return suspects[-1]
    if not writing:
        return committed[0]
    if committed[0] in writing:
        for turn in writing:
            if turn in same_fault:
                return turn
    return writing[0]
