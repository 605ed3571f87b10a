"""Describe a harness, its world and its tasks to the search."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wmo_core import (
    Audits,
    Candidates,
    Comparison,
    Context,
    Json,
    Settings,
    Subject,
    TaskOptions,
    TaskSet,
    anchored,
)
from wmo_harness.benchmark import WorldBenchmark
from wmo_harness.judge_model import judge_model_beside

EPISODES_AT_ONCE = 8  # the size of a search's batches


def task_set(context: Context, options: TaskOptions, agents: Sequence[str]) -> TaskSet:
    """The tasks in the file, or else the world's, as these agents are to play them."""
    judges, env = options.judge, options.env
    if not options.benchmark:  # the benchmark's settings may name either too
        settings = _benchmark_settings(context, options)
        judges, env = settings.judge, settings.env
    return context.service(Audits).task_set(
        options.world,
        options.tasks,
        judges=judges,
        real=bool(env or options.benchmark),
        needs_world="default" in agents,
        finding=options.finding,
        judge_model=_judge_model(context, options),
    )


def _judge_model(context: Context, options: TaskOptions) -> str | None:
    if options.judge_model:
        return options.judge_model
    if isinstance(options, Comparison) and options.are_models:
        return options.a  # which judges both sides
    if options.model or options.benchmark:
        return judge_model_beside(context, options.model)
    return judge_model_beside(context, _benchmark_settings(context, options).model)


class WorldPlaying:
    """The `Playing` service."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def subject(self, options: TaskOptions) -> Subject:
        return _subject(self._context, task_set(self._context, options, []), options)


def harness_subject(
    context: Context, files: Mapping[str, str], tasks: TaskSet, options: TaskOptions
) -> Subject:
    subject = _subject(context, tasks.for_prompt(files["SYSTEM.md"]), options)
    subject.baseline = context.service(Candidates).commit(None, files, "The baseline").id
    return subject


def _subject(context: Context, tasks: TaskSet, options: TaskOptions) -> Subject:
    world = tasks.world
    models = {"agent": options.model, "user": options.user_model, "judge": options.judge_model}
    subject = Subject(
        kind="harness",
        baseline="",
        benchmark=anchored(options.benchmark or "world"),
        options={
            "world": world.name if world else None,
            "no_world": world is None,
            "env": anchored(options.env) if options.env else None,
            "model": options.model,
            "user_model": options.user_model,
            "judge": [anchored(spec) for spec in options.judge] or None,
        },
        models={role: spec for role, spec in models.items() if spec},
        tasks=tasks.tasks,
        tools=list(world.tools) if world else [],
        own_checks=tasks.own_checks,
        task_sources=_task_sources(context, tasks, options),
        finding=tasks.finding,
        judge_model=_judge_model(context, options),
        judge_check=tasks.judge_check,
        cautions=list(tasks.cautions),
    )
    if subject.benchmark == "world":
        settings = _benchmark_settings(context, options)
        if "concurrency" not in settings.model_fields_set:
            subject.options["concurrency"] = EPISODES_AT_ONCE
        if not options.judge:
            subject.settings = judge_setting(context.settings)
    return subject


def judge_setting(settings: Settings) -> Json:
    """The choice of judges decides what a run's tasks measure, so it cannot change on the way."""
    options = settings.options("benchmark", "world", WorldBenchmark.Options, {})
    return {"judge under [benchmark.world]": list(options.judge)}


def _task_sources(context: Context, tasks: TaskSet, options: TaskOptions) -> list[Path]:
    if options.tasks:
        return [options.tasks.resolve()]
    return [context.root.resolve() / "models" / tasks.world.name] if tasks.world else []


def _benchmark_settings(context: Context, options: TaskOptions) -> WorldBenchmark.Options:
    given = {"judge": options.judge or None, "env": options.env}
    return context.settings.options("benchmark", "world", WorldBenchmark.Options, given)
