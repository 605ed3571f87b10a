"""The `Audits` service: get tasks ready to be played, and say first what they can show."""

from collections.abc import Sequence
from pathlib import Path

from wmo_core import (
    CheckCase,
    Context,
    Judge,
    JudgeCheck,
    LabelCounts,
    Task,
    Tasks,
    TaskSet,
    UsageError,
    World,
    Worlds,
    anchored,
    measures_of,
)
from wmo_tasks.completing import Completer
from wmo_tasks.findings import full_name
from wmo_tasks.fingerprints import FingerprintedAuditedJudge
from wmo_tasks.judge_checks import check_cases, check_of_judges, keep_check
from wmo_tasks.label_store import read_labels
from wmo_tasks.labelling import Labeller
from wmo_tasks.labels import RULES_JUDGE, Labels, model_name
from wmo_tasks.mining import Miner
from wmo_tasks.playable import playable_text, try_tasks
from wmo_tasks.questions import Questions, groups_by_question
from wmo_tasks.rules.auditing import rules_were_edited
from wmo_tasks.service import TaskService, min_reward

# The judges that hold an episode to its task's expected calls.
_BY_EXPECTED_CALLS = ("auto", "tool-calls")


class AuditService:
    def __init__(self, context: Context) -> None:
        self._context = context

    def labels(self, world: World) -> LabelCounts:
        return Labeller(world, min_reward(self._context)).counts()

    def judge(self, world: World | None, judges: Sequence[str]) -> Judge:
        return FingerprintedAuditedJudge(self._context, world, judges)

    def check_cases(self, world: World) -> list[CheckCase]:
        return list(check_cases(Miner(world, min_reward(self._context))))

    def keep_check(
        self, world: World, judges: Sequence[str], model: str | None, check: JudgeCheck
    ) -> None:
        keep_check(world, judges, model, check)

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
        service = self._context.service(Tasks)
        tasks = service.load(file) if file else []
        opened = self._world_for(world, tasks, real=real, needed=needs_world)
        cautions: list[str] = []
        if opened and file:
            tasks, cautions = self._completed(tasks, opened, needs_world)
        elif opened and isinstance(service, TaskService):
            tasks, cautions = service.mine_with_cautions(opened)
        elif opened:
            tasks = service.mine(opened)
        if not tasks:
            raise UsageError("there are no tasks to play. Give some with --tasks FILE.")
        if finding is not None:
            finding = full_name(finding, {name for task in tasks for name in task.findings})
            tasks = self._aimed_at(finding, tasks)

        playable = None
        labels = read_labels(opened, judgements=False) if opened else Labels()
        if opened:
            self._warn_of_edited_judges(opened, labels, tasks)
            playable = None if real else self._count_playable(tasks, opened)
        own_checks = not judges or any(
            spec in _BY_EXPECTED_CALLS for spec in _single_judges(judges)
        )
        measures = measures_of(tasks, own_checks=own_checks)
        self._say_what_is_measured(tasks, measures, judges)
        check = check_of_judges(labels, tasks, judges, judge_model)
        by_question = groups_by_question(tasks)
        return TaskSet(
            tasks, opened, own_checks, measures, playable, by_question, finding, check, cautions
        )

    def _aimed_at(self, finding: str, tasks: Sequence[Task]) -> list[Task]:
        """The finding's tasks with the turns that lead up to them, and those of passed traces."""
        starts = {task.start for task in tasks if finding in task.findings}

        def is_needed(task: Task) -> bool:
            leads_up = task.guard and task.start in starts
            return finding in task.findings or leads_up or task.label == "passed"

        kept = list(filter(is_needed, tasks))
        guards = sum(task.label == "passed" for task in kept)
        self._context.say(
            f'Aimed at "{finding}": {len(kept) - guards:,} of its tasks, and {guards:,} of passed '
            f"traces to guard the rest. {len(tasks) - len(kept):,} other tasks are left out."
        )
        if not guards:
            self._warn("no trace has passed, so nothing shows what a fix breaks. Run: wmo audit")
        return kept

    def _world_for(
        self, name: str | None, tasks: list[Task], *, real: bool, needed: bool
    ) -> World | None:
        """The world with no model, so that nothing is spent, or None where none is needed."""
        is_required = bool(name) or needed
        if isinstance(tasks, Questions) and not is_required:
            return None
        try:
            return self._context.service(Worlds).open(name, model=False)
        except UsageError:
            if is_required:
                raise
            if real:
                return None
            calls_tools = not tasks or any(task.expected for task in tasks)
            # If there are several worlds, the tasks may be meant for one of them.
            if calls_tools or any(self._context.root.glob("models/*")):
                raise
            return None

    def _completed(
        self, tasks: Sequence[Task], world: World, recorded_agent: bool
    ) -> tuple[list[Task], list[str]]:
        completer = Completer(world, min_reward(self._context))
        done = completer.complete(tasks, for_recorded_agent=recorded_agent)
        for warning in done.warnings:
            self._warn(warning)
        return done.tasks, done.cautions

    def _warn_of_edited_judges(self, world: World, labels: Labels, tasks: Sequence[Task]) -> None:
        used = {spec for task in tasks for spec in task.judges}
        for spec in labels.edited_judges():
            if spec in used:
                self._warn(
                    f"{spec} has changed since it labelled the traces. "
                    f"Label them again: wmo audit {world.name}"
                )
        if RULES_JUDGE not in used or RULES_JUDGE not in labels.judges:
            return
        model = model_name(labels.judges[RULES_JUDGE].model)
        self._context.say(f"{model}, which labelled the traces, judges the episodes by its rules.")
        if rules_were_edited(Labeller(world, None, labels)):
            self._warn(
                "the rules have been edited, and the old ones hold until the traces are labelled "
                f"again: wmo audit {world.name} --model SPEC"
            )

    def _count_playable(self, tasks: Sequence[Task], world: World) -> int:
        """Try the tasks in the world, say how that went, and count those that it can play."""
        # A task that expects no calls of its own is tried with those of its trace.
        starts = {task.start for task in tasks if task.expected is None and task.start}
        every = world.traces(messages=False) if starts else ()
        traces = {trace.start: trace for trace in every if trace.start in starts}
        found = try_tasks(world, tasks, traces)
        for line in playable_text(found, world):
            self._context.say(line)
        return len(found.answered)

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


def _single_judges(judges: Sequence[str]) -> list[str]:
    """The judges, with `all:A,B` taken apart into A and B."""
    single = []
    for spec in judges:
        single += [part.strip() for part in spec.removeprefix("all:").split(",")]
    return single
