"""Play the turns of a conversation that no other task does, and say what stays unseen.

A conversation passes only if all of its turns do. One that is never played can be broken unseen,
and the conversation still count as fixed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wmo_core import Message, Task, Trace
from wmo_tasks.failed_turns import guard_against_doing_less
from wmo_tasks.labels import Judgement
from wmo_tasks.traces import conversation, turns_of
from wmo_tasks.turns import judges_of_turn, task_at


def guards(
    base: Task,
    messages: Sequence[Message],
    tasks: Sequence[Task],
    judgements: Mapping[str, Judgement],
    no_call_requests: Sequence[set[str]],
) -> Iterator[Task]:
    """A task for each turn that the trace's `tasks` do not play, and that a judge passed.

    Only the judges check it: an agent may rightly get on with the job where the recorded one asked
    first. After a failed trace's mistake there are none, as their history would hold it.
    """
    played = {number for task in tasks for number in turn_numbers(task)}
    turns = turns_of(messages)
    if base.label == "failed":
        turns = turns[: min(played)]
    for number, turn in enumerate(turns):
        if number not in played and judges_of_turn(turn.start, judgements, failed=False):
            task = task_at(base, messages, turn, judgements)
            task.guard, task.findings = True, []
            guard_against_doing_less(task, messages[: turn.start + 1], turn.reply, no_call_requests)
            yield task


def turn_numbers(task: Task) -> range:
    """Which of its trace's turns a task plays, counting from 0."""
    first = sum(message.role == "user" for message in task.history)
    return range(first, first + 1 + len(task.follow_ups))


def limits_of_single_turns(tasks: Sequence[Task], traces: Iterable[Trace]) -> list[str]:
    """Cautions of what a change could break unseen, since labelled traces were cut into turns."""
    cut = [task for task in tasks if task.label in ("passed", "failed")]
    cautions = []
    if any(message.role == "assistant" for task in cut for message in task.history):
        cautions.append(
            "a later turn starts from the recorded ones, and not from the agent's own. So a "
            "mistake is not seen if it shows only a turn later, or is put off by a question."
        )
    if unplayed := _unplayed_turns(cut, traces):
        cautions.append(
            f"no task plays {sum(unplayed):,} of the turns in {len(unplayed):,} of the "
            "conversations, so a change could break those unseen."
        )
    if cautions:
        cautions[-1] += " To play whole conversations: wmo tasks --mode episode"
    return cautions


def _unplayed_turns(tasks: Iterable[Task], traces: Iterable[Trace]) -> list[int]:
    """For each trace whose turns these tasks play only in part, how many they leave."""
    by_start = defaultdict(list)
    for task in tasks:
        by_start[task.start].append(task)
    counts = []
    for trace in traces:
        own = by_start.get(trace.start)
        if own and not any(task.conversation for task in own):
            turns = turns_of(conversation(trace))
            answered = {number for number, turn in enumerate(turns) if turn.reply}
            counts.append(len(answered.difference(*map(turn_numbers, own))))
    return [count for count in counts if count]
