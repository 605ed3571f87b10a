"""Divide tasks into train, validation and test, so that no group straddles a split."""

import hashlib
import json
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from pydantic import BaseModel

from wmo_core import Task

Groups = list[list[str]]
TEST_SHARE, VALIDATION_SHARE = 0.4, 0.25
MOST_TEST_SHARE = 0.65


class Split(BaseModel):
    """Each split as its groups, and each group as the ids of its tasks."""

    train: Groups = []
    validation: Groups = []
    test: Groups = []


def split(tasks: Sequence[Task], needed: int, holdout: Sequence[Task] = ()) -> Split:
    """The split follows from the groups' names and labels, so a later run's test split is unseen.

    The test split is `holdout`, if there is one. Otherwise it gets the `needed` groups where
    there are that many to spare, and none where a proof is out of reach.
    """
    rest = groups([*tasks, *holdout])
    failed = {task.task_id for task in tasks if task.label == "failed"}
    if holdout:
        held = {task.task_id for task in holdout}
        test = [ids for group in rest if (ids := [name for name in group if name in held])]
        rest = [group for group in rest if held.isdisjoint(group)]
    else:
        share = _test_share(sum(not failed.isdisjoint(group) for group in rest), needed)
        size = max(needed, round(len(rest) * share)) if len(rest) >= needed + 2 else 0
        test, rest = _take(rest, size, failed)
    size = max(1, round(len(rest) * VALIDATION_SHARE / (1 - TEST_SHARE)))
    validation, train = _take(rest, size, failed)
    return Split(train=train or rest, validation=validation, test=test)


def _test_share(failed_groups: int, needed: int) -> float:
    """A fix can win only where a trace failed, so with few of those the test split is larger."""
    if failed_groups < needed + 2:
        return TEST_SHARE
    return min(MOST_TEST_SHARE, max(TEST_SHARE, (needed + 2) / failed_groups))


def _take(groups: Groups, size: int, failed: Collection[str]) -> tuple[Groups, Groups]:
    """The first `size` groups and the rest, with failed traces' groups in proportion in both."""
    failing = [n for n, group in enumerate(groups) if any(name in failed for name in group)]
    others = sorted(set(range(len(groups))) - set(failing))
    share = round(size * len(failing) / len(groups)) if groups else 0
    taken = {*failing[:share], *others[: size - share]}
    return (
        [group for n, group in enumerate(groups) if n in taken],
        [group for n, group in enumerate(groups) if n not in taken],
    )


def groups(tasks: Sequence[Task]) -> Groups:
    """Task ids by group, in an order that looks random. Copies of a task join their groups."""
    leader: dict[str, str] = {}

    def find(name: str) -> str:
        while leader.setdefault(name, name) != name:
            name = leader[name]
        return name

    first_copy: dict[str, str] = {}
    for task in tasks:
        own = find(task.group or task.task_id)
        content = json.dumps(task.model_dump(exclude={"task_id", "group"}), default=str)
        other = find(first_copy.setdefault(_hash(content), own))
        leader[max(own, other)] = min(own, other)
    members: dict[str, set[str]] = {}
    for task in tasks:
        members.setdefault(find(task.group or task.task_id), set()).add(task.task_id)
    return [sorted(members[name], key=_hash) for name in sorted(members, key=_hash)]


def spread(groups: Groups) -> list[str]:
    """Task ids such that any first few come from as many groups as possible."""
    return [name for name in chain(*zip_longest(*groups)) if name is not None]


def sample(whole: Split, tasks: int, needed: int) -> Split:
    """About this many tasks of the split, in its proportions, with as many groups as possible."""
    test = max(needed, round(tasks * TEST_SHARE)) if tasks >= needed + 2 else 0
    test = min(test, len(spread(whole.test)))
    validation = max(1, round((tasks - test) * VALIDATION_SHARE / (1 - TEST_SHARE)))
    return Split(
        train=first(whole.train, max(1, tasks - test - validation)),
        validation=first(whole.validation, validation),
        test=first(whole.test, test),
    )


def first(groups: Groups, tasks: int) -> Groups:
    kept = set(spread(groups)[:tasks])
    return [ids for group in groups if (ids := [name for name in group if name in kept])]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
