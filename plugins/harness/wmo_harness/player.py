"""Play one task with one harness, and judge the episode."""

import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from pydantic import BaseModel, PositiveFloat, PositiveInt

from wmo_core import (
    Audits,
    Bill,
    BudgetError,
    CandidateError,
    Context,
    Episode,
    Harness,
    InfrastructureError,
    Judge,
    Message,
    Meter,
    Outcome,
    Runtime,
    Step,
    Task,
    ToolCall,
    UsageError,
    Verdict,
    World,
    WorldInfo,
    Worlds,
    describe,
    fill_prompt,
    steps_in,
)
from wmo_harness.clock import Clock, TimedEnv, TimedModel
from wmo_harness.conversation import converse, follow_up, next_user_message
from wmo_harness.environments import environments_of
from wmo_harness.kit import result_of

_GRACE = 1.0
"""Seconds for a runtime or a provider to notice the time limit itself, and say more than we can."""


class PlayOptions(BaseModel):
    world: str | None = None
    no_world: bool = False
    env: str | None = None
    model: str | None = None
    user_model: str | None = None
    judge: list[str] = []
    timeout: PositiveFloat | None = None
    max_user_turns: PositiveInt = 30
    allow_unsandboxed: bool | None = None


@dataclass
class _Attempt:
    """What is known of an episode so far, which another thread may have to report."""

    task: Task
    clock: Clock
    bill: Bill = field(default_factory=Bill)
    steps: list[Step] = field(default_factory=list)
    episode: Episode | None = None

    def failed(self, error: BaseException) -> Outcome:
        return Outcome(
            task_id=self.task.task_id,
            error=describe(error),
            owner="candidate" if isinstance(error, CandidateError) else "infrastructure",
            retry=isinstance(error, InfrastructureError) and error.retry,
            episode=self.episode or _episode_of(self.steps),
            bill=self.bill,
        )


class Player:
    """It is built from plain options, so another machine can build the same one."""

    def __init__(self, context: Context, options: PlayOptions) -> None:
        self._context, self._options = context, options
        self._meter = context.service(Meter)
        self.world = _world(context, options)
        self.environments = environments_of(options.env, self.world)
        self._info = WorldInfo.of(self.world) if self.world else WorldInfo(name="")
        if options.model:
            self._meter.assign("agent", options.model)
        self._model = context.model(options.model, role="agent")
        specs = options.judge or ["auto"]
        if len(specs) == 1:
            self._judge = context.create(Judge, specs[0])
        else:
            self._judge = context.create(Judge, "all", judges=specs)
        self._runtimes: dict[str, Runtime] = {}
        self._refused_tools = threading.Event()
        self.bills: list[Bill] = []

    def outcome(
        self, candidate: str | None, harness: Harness, task: Task, stop: threading.Event
    ) -> Outcome:
        """Only `BudgetError` and `UsageError` are raised, and `Stopped` once `stop` is set."""
        attempt = _Attempt(task, Clock(self._options.timeout, stop))
        if self._options.timeout is None:
            return self._attempt(candidate, harness, attempt)
        result: Future[Outcome] = Future()

        def work() -> None:
            try:
                result.set_result(self._attempt(candidate, harness, attempt))
            except BaseException as error:
                result.set_exception(error)

        # A thread that hangs cannot be ended, only left behind.
        threading.Thread(target=work, daemon=True).start()
        while not wait([result], timeout=0.2).done:
            if error := attempt.clock.overrun(_GRACE):
                attempt.clock.abandoned = True
                return attempt.failed(error)
        return result.result()

    def _attempt(self, candidate: str | None, harness: Harness, attempt: _Attempt) -> Outcome:
        task = self._with_defaults(attempt.task)
        try:
            with self._meter.charging(candidate) as attempt.bill:
                self.bills.append(attempt.bill)
                episode = attempt.episode = self._play(harness, task, attempt)
                if late := attempt.clock.overrun():
                    raise late
                with attempt.clock.paused():
                    verdict = Verdict.of(self._judge_of(task), task, episode)
            if verdict.score is None:
                raise InfrastructureError(f"could not judge: {verdict.reason}", retry=False)
        except (BudgetError, UsageError):
            raise
        except Exception as error:
            self._context.log.debug("an episode failed", task=task.task_id, exc_info=error)
            return attempt.failed(error)
        return Outcome(
            task_id=task.task_id,
            score=verdict.score,
            reason=verdict.reason,
            episode=episode,
            bill=attempt.bill,
            stuck=bool(task.judges and verdict.score) and _gave_up_at_an_unknown(task, episode),
        )

    def _with_defaults(self, task: Task) -> Task:
        """The task with the world's word on whatever it leaves open."""
        filled = task.with_defaults(
            harmless=self.environments.harmless_tools,
            free_text=self._info.free_text,
            unordered=self._info.unordered,
        )
        filled.variables = self._info.recorded_agent.variables | task.variables
        return filled

    def _judge_of(self, task: Task) -> Judge:
        return self._audited_judge if task.judges or task.must_act else self._judge

    @cached_property
    def _audited_judge(self) -> Judge:
        return self._context.service(Audits).judge(self.world, self._options.judge)

    def _play(self, harness: Harness, task: Task, attempt: _Attempt) -> Episode:
        clock, harness = attempt.clock, _filled(harness, task)
        with clock.paused():
            runtime = self._runtime(harness.config.runtime_kind)
            env = TimedEnv(self.environments.make(steps_in(task.history)), clock, attempt.steps)
        model = TimedModel(self._model, clock, self._refused_tools)
        agent = partial(runtime.run, harness, env=env, tools=self.environments.tools, model=model)

        def user(chat: Sequence[Message]) -> str:
            actor = self._context.model(self._options.user_model, role="user")
            with clock.paused():
                return next_user_message(TimedModel(actor, clock), task.instruction, chat)

        try:
            env.begin(task)
            if not task.conversation:
                return follow_up(task, agent)
            closing = {
                *task.metadata.get("closing_tools", ()),
                *{"submit"} & {*harness.config.tools},
            }
            turns = self._options.max_user_turns
            return converse(task, agent, user, max_turns=turns, closing=closing)
        finally:
            with suppress(Exception):
                env.close()

    def _runtime(self, kind: str) -> Runtime:
        if kind not in self._runtimes:
            # By name only: a config.toml that a model wrote must not choose a file to import.
            self._context.registry.find("runtime", kind)
            flags = self._options.model_dump(include={"timeout", "allow_unsandboxed"})
            self._runtimes[kind] = self._context.create(Runtime, kind, **flags)
        return self._runtimes[kind]


def _filled(harness: Harness, task: Task) -> Harness:
    """The harness with the task's own values in its prompt."""
    if not task.variables:
        return harness
    files = {**harness.files, "SYSTEM.md": fill_prompt(harness.files["SYSTEM.md"], task.variables)}
    prompt = fill_prompt(harness.system_prompt, task.variables)
    return replace(harness, system_prompt=prompt, files=files)


def _gave_up_at_an_unknown(task: Task, episode: Episode) -> bool:
    """Not if it wrote something, or told the user a figure that it had found."""
    if [step.observation.metadata.get("source") for step in episode.steps[-1:]] != ["unknown"]:
        return False
    worked = [step for step in episode.steps if not step.observation.failed]
    found = _figures(" ".join(step.observation.content for step in worked))
    told = found & (_figures(episode.answer) - _figures(task.instruction))
    return not told and all(step.action.name in (task.harmless or []) for step in worked)


def _figures(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _world(context: Context, options: PlayOptions) -> World | None:
    if options.no_world:
        return None
    try:
        return context.service(Worlds).open(options.world)
    except UsageError:
        if options.env and not options.world:  # a real environment needs no world
            return None
        raise


def _episode_of(steps: Sequence[Step]) -> Episode:
    messages = []
    for number, step in enumerate(steps):
        name, arguments = step.action.name or "", step.action.arguments
        call = ToolCall(id=f"step{number:05}", name=name, arguments=arguments)
        messages += [
            Message(role="assistant", tool_calls=[call]),
            result_of(call, step.observation),
        ]
    return Episode(messages=messages, steps=list(steps))
