"""Choose the tasks on which two sides can be compared fairly."""

from collections import Counter
from collections.abc import Iterable

from wmo_core import (
    Candidate,
    Candidates,
    Challenger,
    Context,
    RunSummary,
    Subject,
    UsageError,
    covers,
)
from wmo_search import splits
from wmo_search.account import Account
from wmo_search.held_tasks import held
from wmo_search.plan import LeftOut
from wmo_search.records import passed_screening
from wmo_search.words import count, some_of

_A_FEW_EXAMPLES = 10
_CURE = "Take those requests and codes out of its files, or add traces that it does not hold."


def unseen_groups(
    context: Context, subject: Subject, challenger: Challenger
) -> tuple[splits.Groups, LeftOut]:
    """Those that neither side holds, and that steered no search behind the challenger's change."""
    if not subject.tasks:
        return [], LeftOut()
    store, every = context.service(Candidates), splits.groups(subject.tasks)
    baseline = store.get(subject.baseline, subject.repository)
    texts = challenger.texts
    if texts is None:
        texts = [
            side.files[path]
            for side in (baseline, challenger.candidate)
            for path in side.files
            if not subject.targets or covers(subject.targets, path)
        ]
    held_tasks = sorted(held(texts, subject.tasks, every, subject.tools))
    not_held = splits.without(every, set(held_tasks))

    change = _added_lines(store, baseline, challenger.candidate)

    def made_the_change(run: RunSummary) -> bool:
        if not change or run.repository != subject.repository:
            return False
        return any(2 * len(lines & change) >= len(lines) > 0 for lines in _found_by(store, run))

    steered = Account.read(context).only(made_the_change).steered(subject.tasks)
    unseen = splits.without(not_held, steered)
    sizes = [len(splits.spread(groups)) for groups in (every, not_held, unseen)]
    return unseen, LeftOut(
        held=sizes[0] - sizes[1], held_tasks=held_tasks, steered=sizes[1] - sizes[2]
    )


def refuse_hidden_losses(subject: Subject, left_out: LeftOut, margin: float) -> None:
    """Nothing is proven no worse if a loss beyond the margin could lie among the held tasks.

    A few worked examples leave the rest a fair sample. To hold more does not, nor to hold most
    of a finding's tasks.
    """
    names = set(left_out.held_tasks)
    held_tasks = [task for task in subject.tasks if task.task_id in names]
    accepted = margin * sum(not task.guard for task in subject.tasks)
    sizes = Counter(name for task in subject.tasks for name in task.findings)
    held_of = Counter(name for task in held_tasks for name in task.findings)
    hidden = {name for name, number in held_of.items() if 2 * number > sizes[name]}
    untested = sum(not hidden.isdisjoint(task.findings) for task in held_tasks)
    if untested > accepted:
        raise UsageError(
            f'"no worse" cannot be proven: a side holds {count(untested, "task")} in its files, '
            f"and so leaves too few to test these findings: {some_of(sorted(hidden))}.\n{_CURE}"
        )
    if len(held_tasks) > max(_A_FEW_EXAMPLES, accepted):
        raise UsageError(
            f'"no worse" cannot be proven: a side holds {len(held_tasks):,} of '
            f"{count(len(subject.tasks), 'task')} in its files ({some_of(left_out.held_tasks)}), "
            f"and a loss beyond the margin could lie among those.\n{_CURE}"
        )


def _found_by(store: Candidates, search: RunSummary) -> Iterable[set[str]]:
    """The lines that each of its promising candidates added. They outlast saving and editing."""
    baseline = store.get(search.baseline.id, search.repository)
    for record in filter(passed_screening, search.candidates):
        yield _added_lines(store, baseline, store.get(record.id, search.repository))


def _added_lines(store: Candidates, old: Candidate, new: Candidate) -> set[str]:
    added: set[str] = set()
    for path in store.changed(old, new):
        added |= _lines(new, path) - _lines(old, path)
    return added


def _lines(candidate: Candidate, path: str) -> set[str]:
    return {line.strip() for line in candidate.files.get(path, "").splitlines()} - {""}
