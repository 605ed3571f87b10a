"""Divide tasks into train, validation and test, so that no group straddles a split."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from pydantic import BaseModel

from wmo_core import Task
from wmo_search.copies import TaskDigests

Groups = list[list[str]]
TEST_SHARE, VALIDATION_SHARE = 0.4, 0.25
MOST_TEST_SHARE = 0.65
FAIR_TEST = 30  # groups. With fewer, the proof and not the search is what holds a gain back
GROUPS_TO_SEARCH_ON = 2  # one to train on, and one to validate on


class Split(BaseModel):
    """Each split as its groups, and each group as the ids of its tasks."""

    train: Groups = []
    validation: Groups = []
    test: Groups = []


def split(
    tasks: Sequence[Task],
    needed: int,
    holdout: Sequence[Task] = (),
    steered: Collection[str] = (),
    aimed: Collection[str] = (),
) -> Split:
    """The split follows from the groups' names and labels, so the same tasks divide the same way.

    The test split is `holdout`, if there is one. Otherwise it gets the `needed` groups where there
    are that many to spare, but never one with a task that `steered` an earlier search.

    Where tasks are `aimed` at a finding, rounding leaves no split without its due of those.
    """
    rest = groups([*tasks, *holdout])
    failed = set(aimed) or {task.task_id for task in tasks if task.label == "failed"}
    if holdout:
        held = {task.task_id for task in holdout}
        test = _only(rest, held)
        rest = [group for group in rest if held.isdisjoint(group)]
    else:
        due = _due(rest, aimed, needed, spared=GROUPS_TO_SEARCH_ON)
        test, rest = _take(rest, _test_size(rest, needed, failed), failed, due, barred=steered)
    due = _due(rest, aimed, 1, spared=1)
    validation, train = _take(rest, _validation_size(len(rest)), failed, due)
    return Split(train=train or rest, validation=validation, test=test)


def _test_size(groups: Groups, needed: int, failed: set[str]) -> int:
    if len(groups) < needed + GROUPS_TO_SEARCH_ON:
        return 0
    failed_groups = sum(not failed.isdisjoint(group) for group in groups)
    usual = round(len(groups) * _test_share(failed_groups, needed))
    return max(needed, usual, min(FAIR_TEST, len(groups) // 2))


def _validation_size(not_tested: int) -> int:
    return max(1, round(not_tested * VALIDATION_SHARE / (1 - TEST_SHARE)))


def _test_share(failed_groups: int, needed: int) -> float:
    """A fix can win only where a trace failed, so with few of those the test split is larger."""
    if failed_groups < needed + 2:
        return TEST_SHARE
    return min(MOST_TEST_SHARE, max(TEST_SHARE, (needed + 2) / failed_groups))


def _due(groups: Groups, aimed: Collection[str], wanted: int, *, spared: int) -> tuple[int, int]:
    """The fewest and the most of the finding's groups that a split may take."""
    if not aimed:
        return 0, len(groups)
    most = max(0, len(having(groups, aimed)) - spared)
    return wanted if wanted <= most else 0, most


def _take(
    groups: Groups,
    size: int,
    failed: Collection[str],
    due: tuple[int, int],
    barred: Collection[str] = (),
) -> tuple[Groups, Groups]:
    """The first `size` groups and the rest, with failed traces' groups in proportion in both."""
    failing = {n for n, group in enumerate(groups) if any(name in failed for name in group)}
    free = [n for n, group in enumerate(groups) if not any(name in barred for name in group)]
    share = round(size * len(failing) / len(groups)) if groups else 0
    fewest, most = due
    share = min(max(share, fewest), most, size)
    taken = {*[n for n in free if n in failing][:share]}
    taken |= {*[n for n in free if n not in failing][: size - share]}
    taken |= {*[n for n in free if n not in taken][: size - len(taken)]}  # if one sort ran short
    return (
        [group for n, group in enumerate(groups) if n in taken],
        [group for n, group in enumerate(groups) if n not in taken],
    )


def without(groups: Groups, task_ids: Collection[str]) -> Groups:
    """The groups that have none of these tasks."""
    return [group for group in groups if not any(name in task_ids for name in group)]


def having(groups: Groups, task_ids: Collection[str]) -> Groups:
    """The groups that have any of these tasks."""
    return [group for group in groups if any(name in task_ids for name in group)]


def alternating(groups: Groups, aimed: Collection[str]) -> Groups:
    """A finding's groups and the others in turn, so that any first few tasks have some of each."""
    own = [sorted(group, key=lambda name: name not in aimed) for group in having(groups, aimed)]
    return [group for group in chain(*zip_longest(own, without(groups, aimed))) if group]


def groups(tasks: Sequence[Task]) -> Groups:
    """Task ids by group, in an order that looks random. Copies of a task join their groups.

    A group's guards come last, so that a sample has the turns in which a fix can show.
    """
    names = _GroupNames()
    first_copy: dict[str, str] = {}
    digests = TaskDigests()
    for task in tasks:
        own = names.current(task.group or task.task_id)
        names.join(own, first_copy.setdefault(digests.content_of(task), own))
    members = defaultdict(set)
    for task in tasks:
        members[names.current(task.group or task.task_id)].add(task.task_id)
    guards = {task.task_id for task in tasks if task.guard}

    def place(task_id: str) -> tuple[bool, str]:
        return task_id in guards, _hash(task_id)

    return [sorted(members[name], key=place) for name in sorted(members, key=_hash)]


class _GroupNames:
    """Groups that have been joined all go by the name that sorts first."""

    def __init__(self) -> None:
        self._joined_to: dict[str, str] = {}

    def current(self, name: str) -> str:
        while name in self._joined_to:
            name = self._joined_to[name]
        return name

    def join(self, one: str, other: str) -> None:
        kept, given_up = sorted([self.current(one), self.current(other)])
        if kept != given_up:
            self._joined_to[given_up] = kept


def spread(groups: Groups) -> list[str]:
    """Task ids such that any first few come from as many groups as possible."""
    return [name for name in chain(*zip_longest(*groups)) if name is not None]


def sample(whole: Split, tasks: int, needed: int, aimed: Collection[str] = ()) -> Split:
    """About this many tasks of the split, in its proportions, with as many groups as possible."""
    test = 0
    if tasks >= needed + GROUPS_TO_SEARCH_ON:
        test = min(max(needed, round(tasks * TEST_SHARE)), len(spread(whole.test)))
    validation = _validation_size(tasks - test)
    return Split(
        train=first(whole.train, max(1, tasks - test - validation), aimed),
        validation=first(whole.validation, validation, aimed),
        test=first(whole.test, test, aimed, fewest=needed),
    )


def first(groups: Groups, tasks: int, aimed: Collection[str] = (), *, fewest: int = 0) -> Groups:
    """So many tasks, from as many of the groups as possible.

    Those `aimed` at a finding get at least half of the places, and no fewer than `fewest`.
    """
    every, own = spread(groups), spread(_only(groups, set(aimed)))
    in_proportion = round(tasks * len(own) / len(every)) if every else 0
    share = max(in_proportion, math.ceil(tasks / 2), fewest)
    others = [name for name in every if name not in aimed]
    return _only(groups, set([*own[:share], *others, *own[share:]][:tasks]))


def _only(groups: Groups, task_ids: set[str]) -> Groups:
    """The groups with only these tasks in them, less those that are then empty."""
    narrowed = [[name for name in group if name in task_ids] for group in groups]
    return [group for group in narrowed if group]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
