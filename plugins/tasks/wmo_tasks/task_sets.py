"""The `Audits` service: get tasks ready to be played, and say first what they can show."""

from collections.abc import Sequence
from pathlib import Path

from wmo_core import (
    Context,
    Judge,
    LabelCounts,
    Task,
    Tasks,
    TaskSet,
    UsageError,
    World,
    Worlds,
    measures_of,
)
from wmo_tasks.audited_judge import AuditedJudge
from wmo_tasks.completing import Completer
from wmo_tasks.files import holds_questions
from wmo_tasks.labelling import Labelling
from wmo_tasks.labels import anchored, read_labels
from wmo_tasks.playable import playable_text, try_tasks
from wmo_tasks.service import min_reward

# The judges that hold an episode to its task's expected calls.
_BY_EXPECTED_CALLS = ("auto", "tool-calls")


class AuditService:
    def __init__(self, context: Context) -> None:
        self._context = context

    def labels(self, world: World) -> LabelCounts:
        return Labelling(world, min_reward(self._context)).counts()

    def judge(self, world: World | None, judges: Sequence[str]) -> Judge:
        return AuditedJudge(self._context, world, judges)

    def task_set(
        self,
        world: str | None,
        file: Path | None,
        *,
        judges: Sequence[str] = (),
        real: bool = False,
        needs_world: bool = False,
    ) -> TaskSet:
        service = self._context.service(Tasks)
        tasks = service.load(file) if file else []
        opened = self._world(world, file, tasks, real=real, needed=needs_world)
        if opened:
            tasks = self._completed(tasks, opened, needs_world) if file else service.mine(opened)
        if not tasks:
            raise UsageError("there are no tasks to play. Give some with --tasks FILE.")

        playable = None
        if opened:
            self._warn_of_edited_judges(opened, tasks)
            playable = None if real else self._try(tasks, opened)
        own_checks = not judges or any(spec in _BY_EXPECTED_CALLS for spec in _parts(judges))
        measures = measures_of(tasks, own_checks=own_checks)
        self._say_what_is_measured(tasks, measures, judges)
        return TaskSet(tasks, opened, own_checks, measures, playable)

    def _world(
        self, name: str | None, file: Path | None, tasks: list[Task], *, real: bool, needed: bool
    ) -> World | None:
        """The world with no model, so that nothing is spent, or None where none is needed."""
        if not (name or needed) and file and file.is_file() and holds_questions(file):
            return None
        try:
            return self._context.service(Worlds).open(name, model=False)
        except UsageError:
            calls_tools = not tasks or any(task.expected for task in tasks)
            if name or needed or (calls_tools and not real):
                raise
            if not real and list(self._context.root.glob("models/*")):
                raise  # the tasks may be meant for one of several worlds
            return None

    def _completed(self, tasks: Sequence[Task], world: World, recorded_agent: bool) -> list[Task]:
        completer = Completer(world, min_reward(self._context))
        done = completer.complete(tasks, for_recorded_agent=recorded_agent)
        for warning in done.warnings:
            self._warn(warning)
        return done.tasks

    def _warn_of_edited_judges(self, world: World, tasks: Sequence[Task]) -> None:
        for spec in read_labels(world).edited_judges():
            if any(spec in task.judges for task in tasks):
                self._warn(
                    f"{spec} has changed since it labelled the traces. "
                    f"Label them again: wmo audit {world.name}"
                )

    def _try(self, tasks: Sequence[Task], world: World) -> int:
        unspecified = {task.start for task in tasks if task.expected is None and task.start}
        every = world.traces(messages=False) if unspecified else ()
        traces = {trace.start: trace for trace in every if trace.start in unspecified}
        found = try_tasks(world, tasks, traces)
        for line in playable_text(found, world):
            self._context.say(line)
        return len(found.through)

    def _say_what_is_measured(
        self, tasks: Sequence[Task], measures: str, judges: Sequence[str]
    ) -> None:
        unlabelled = sum(task.label == "unlabelled" for task in tasks)
        if measures != "quality":
            self._context.say(
                f"{unlabelled:,} of {len(tasks):,} tasks are from unlabelled traces, so they "
                "measure only agreement with the recorded agent, mistakes included. "
                "To get labels: wmo audit --judge FILE.py:NAME"
            )
        elif unlabelled:
            self._context.say(
                "The traces have no labels, so your judge alone decides, and no task guards what "
                f"works today. To get labels: wmo audit --judge {anchored(judges[0])}"
            )

    def _warn(self, text: str) -> None:
        self._context.say(f"warning: {text}")


def _parts(judges: Sequence[str]) -> list[str]:
    """Each judge, and those that `all:A,B` combines."""
    combined = (spec.removeprefix("all:").split(",") for spec in judges)
    return [part.strip() for parts in combined for part in parts]
