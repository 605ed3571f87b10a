"""Have a judge score a recorded trace, and find the turn in which a failed one went wrong."""

from collections.abc import Collection, Sequence
from functools import cache

from wmo_core import Judge, Message, Task, Verdict, steps_in
from wmo_tasks.labels import Judgement
from wmo_tasks.traces import Turn, turns_of, turns_worth_guarding
from wmo_tasks.whole import whole_conversation


def judgement(judge: Judge, about: Task, messages: Sequence[Message]) -> Judgement:
    """A conversation of several turns is also judged as it stood at the end of each."""

    @cache
    def up_to(end: int) -> Verdict:
        part = messages[:end]
        return Verdict.of(judge, *whole_conversation(about, part, steps_in(part)))

    whole = up_to(len(messages))
    found = Judgement(score=whole.score, reason=whole.reason)
    if whole.score is None:
        return found
    if whole.score == 1:
        become_tasks = turns_worth_guarding(messages)
        found.right_turns = [turn.start for turn in become_tasks if up_to(turn.end).score == 1]
        return found

    turns = [turn for turn in turns_of(messages) if turn.reply]
    found.right_turns = [turn.start for turn in turns if up_to(turn.end).score == 1]
    last_right = max(found.right_turns, default=-1)
    suspects = [t for t in turns if t.start > last_right and up_to(t.end).score is not None]
    if not suspects:  # the agent never answered the user's last message
        found.wrong_turn = max((turn.start for turn in turns_of(messages)), default=None)
    elif len(suspects) == 1 or up_to(suspects[0].start + 1).score == 1:
        found.wrong_turn = suspects[0].start
    else:
        same_fault = [turn for turn in suspects if up_to(turn.end).reason == whole.reason]
        found.wrong_turn = _decisive(suspects, same_fault, about.harmless or []).start
    return found


def _decisive(
    suspects: Sequence[Turn], same_fault: Sequence[Turn], harmless: Collection[str]
) -> Turn:
    """The turn to blame, for a judge that fails a conversation until its job is done.

    Such a judge also fails a turn that only asked "shall I go ahead?". The blame goes to the first
    turn that committed to something: by a write, or by a reply that asks nothing.
    """
    writing = [turn for turn in suspects if any(c.name not in harmless for c in turn.calls)]
    committed = [turn for turn in suspects if turn in writing or not turn.asks]
    if committed and committed[0] in writing:
        return next((turn for turn in writing if turn in same_fault), committed[0])
    return next(iter(writing or committed), suspects[-1])
