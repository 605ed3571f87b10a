"""Where tasks come from, and who scores an attempt at one."""

import hashlib
import json
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from wmo_core.data.prompts import placeholders_in
from wmo_core.data.tasks import Episode, JudgeCheck, Measures, Task
from wmo_core.data.traces import Trace
from wmo_core.data.verdicts import Verdict
from wmo_core.protocols import provided_by
from wmo_core.protocols.worlds import World

_Answer = Verdict | float | Mapping[str, object]


class Judge(Protocol):
    """Ask one with `Verdict.of`, which awaits and checks its answer."""

    def judge(self, task: Task, episode: Episode) -> _Answer | Awaitable[_Answer]:
        """How well the episode did the task, from 0 to 1. A dict has the fields of a verdict."""


class Tasks(Protocol):
    def mine(self, world: World) -> list[Task]:
        """A task for each turn that called tools, or that went wrong, in the world's traces."""

    def load(self, path: Path) -> list[Task]:
        """The tasks in a file, or a `UsageError` that names the line at fault."""

    def rewarded(self, world: World) -> Iterator[tuple[Trace, Task, bool]]:
        """Each trace with a reward, the task that it was set, and whether it succeeded.

        The task holds nothing of what the trace's agent did, so a judge can be checked on it.
        """


@dataclass(frozen=True)
class LabelCounts:
    passed: int = 0
    failed: int = 0
    unlabelled: int = 0

    def __str__(self) -> str:
        return f"{self.passed:,} passed, {self.failed:,} failed, {self.unlabelled:,} unlabelled"


@dataclass(frozen=True)
class TaskSet:
    """Tasks that are ready to be played in `world`, or with no world where that is None.

    `own_checks` is false where the user's judge stands in for what the tasks themselves expect.
    `playable` counts the tasks whose known calls the world can all answer. The
    `groups_by_question` were given by nobody: their tasks only ask the same question.

    `finding` is the full name of the one that the tasks are aimed at. `judge_check` is None unless
    each judge that may call a model has been checked. It is then that of the one that did worst.
    `cautions` are sentences on what the tasks cannot show.
    """

    tasks: list[Task]
    world: World | None
    own_checks: bool
    measures: Measures
    playable: int | None
    groups_by_question: frozenset[str] = frozenset()
    finding: str | None = None
    judge_check: JudgeCheck | None = None
    cautions: Sequence[str] = ()

    def for_prompt(self, prompt: str) -> "TaskSet":
        """With no world, a column of the tasks' file that the prompt asks for is a variable.

        Only the user's own prompts ask: another column could give the answer away.
        """
        if self.world is not None:
            return self
        tasks = []
        for task in self.tasks:
            asked = placeholders_in(prompt, task.metadata)
            columns = {name: str(task.metadata[name]) for name in asked}
            filled = task.model_copy(update={"variables": columns | task.variables})
            if columns and task.group in self.groups_by_question:  # it asks about its own context
                context = json.dumps(columns, sort_keys=True).encode()
                filled.group = f"{task.group}-{hashlib.sha256(context).hexdigest()[:10]}"
            tasks.append(filled)
        return replace(self, tasks=tasks)


@dataclass(frozen=True)
class CheckCase:
    """A trace that is known to have `passed` or not, `by_person` or else by its reward.

    `task` and `episode` are how an audit's judge sees it. `audited` is what those judges said of
    it, if the world has any.
    """

    trace: Trace
    task: Task
    episode: Episode
    passed: bool
    by_person: bool
    audited: Verdict | None


@provided_by("tasks")
class Audits(Protocol):
    """What is known of how a world's traces went, and what follows from that for their tasks."""

    def labels(self, world: World) -> LabelCounts: ...

    def check_cases(self, world: World) -> list[CheckCase]:
        """The traces that a judge can be checked against."""

    def keep_check(
        self, world: World, judges: Sequence[str], model: str | None, check: JudgeCheck
    ) -> None:
        """Remember, for later verdicts, a check of these judges, or else of the audit's."""

    def task_set(
        self,
        world: str | None,
        file: Path | None,
        *,
        judges: Sequence[str] = (),
        real: bool = False,
        needs_world: bool = False,
        finding: str | None = None,
        judge_model: str | None = None,
    ) -> TaskSet:
        """The tasks of a file, or else of the world, and on stderr what they can show.

        They are to be scored by `judges`, if any, and played in a `real` environment or else in
        the world. Questions with answers get no world unless one is named or needed. With a
        `finding`, they are its tasks and those of passed traces.
        """

    def judge(self, world: World | None, judges: Sequence[str]) -> Judge:
        """The judge of audited tasks: their own checks, the audit's judges, and these as well."""
