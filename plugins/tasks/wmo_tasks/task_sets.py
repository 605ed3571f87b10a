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
    Trace,
    UsageError,
    World,
    WorldInfo,
    Worlds,
    measures_of,
)
from wmo_tasks.audited_judge import AuditedJudge
from wmo_tasks.files import holds_questions
from wmo_tasks.labelling import Labelling
from wmo_tasks.labels import anchored, read_labels
from wmo_tasks.mining import Mine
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
        if opened and not file:
            tasks = service.mine(opened)
        if not tasks:
            raise UsageError("there are no tasks to play. Give some with --tasks FILE.")

        playable = None
        if opened:
            if file:
                tasks = self._completed(tasks, opened, needs_world)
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
        """Tasks of a file, with what they leave to the world filled in."""
        info = WorldInfo.of(world)
        by_name: dict[str, Trace] = {}
        if any(task.start or "trace" in task.metadata for task in tasks):
            mine = Mine(world, min_reward(self._context))
            by_name = {name: t for t in mine.traces for name in (t.trace_id, t.start)}
        completed, lost, outdated = [], 0, 0
        for task in tasks:
            filled = {"free_text": info.free_text, "unordered": info.unordered}
            changes: dict[str, object] = {
                name: value for name, value in filled.items() if getattr(task, name) is None
            }
            if trace := _trace_of(task, by_name):
                about = mine.about(trace)
                changes["start"] = about.start
                changes["variables"] = about.variables | task.variables
                changes["system_prompt"] = task.system_prompt or about.system_prompt
                imitates = bool(task.reference) and about.label != "passed"
                if imitates and (task.label or not task.conversation):
                    changes["label"] = "unlabelled"
                outdated += imitates and about.label == "failed"
            elif task.start:
                lost += 1
            completed.append(task.model_copy(update=changes))

        if outdated:
            self._warn(
                f"{outdated:,} tasks demand the calls of traces that have failed an audit since. "
                "Cut the tasks again: wmo tasks"
            )
        if lost:
            self._warn(f"{lost:,} tasks start from a trace that {world.name} does not hold.")
        wanted = info.recorded_agent.variables.keys()
        if recorded_agent and (lacking := sum(not wanted <= t.variables.keys() for t in completed)):
            self._warn(
                f"{lacking:,} tasks lack some of the prompt's variables ({', '.join(wanted)}), "
                'and get those of one recorded prompt. Give each task its own "variables".'
            )
        return completed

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
                "The traces have no labels, so nothing shows where doing less is right, and that "
                f"cannot win. To get labels: wmo audit --judge {anchored(judges[0])}"
            )

    def _warn(self, text: str) -> None:
        self._context.say(f"warning: {text}")


def _trace_of(task: Task, by_name: dict[str, Trace]) -> Trace | None:
    """The trace that a task names as its start, or else the one that it was cut from."""
    if task.start:
        return by_name.get(task.start)
    trace = by_name.get(str(task.metadata.get("trace")))
    said = [message.content for message in trace.messages] if trace else []
    return trace if task.conversation or task.instruction in said else None


def _parts(judges: Sequence[str]) -> list[str]:
    """Each judge, and those that `all:A,B` combines."""
    combined = (spec.removeprefix("all:").split(",") for spec in judges)
    return [part.strip() for parts in combined for part in parts]
