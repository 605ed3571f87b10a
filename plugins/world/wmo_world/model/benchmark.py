"""The `fidelity` benchmark: how near a prompt brings the world's model to the real results."""

from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import BaseModel, Field, PositiveInt

from wmo_core import (
    Candidate,
    Context,
    Episode,
    Fingerprints,
    InfrastructureError,
    Message,
    Meter,
    Outcome,
    Session,
    Task,
    UsageError,
    as_finished,
    steps_in,
)
from wmo_world.calls import is_failure
from wmo_world.likeness import likeness
from wmo_world.model.examples import clipped
from wmo_world.store import builtin_store
from wmo_world.world import PROMPT_FILE


class FidelityBenchmark:
    class Options(BaseModel):
        world: str | None = Field(None, description="The world's name.")
        model: str | None = Field(None, description="In place of the one it was built with.")
        concurrency: PositiveInt = 8

    def __init__(self, context: Context) -> None:
        self._context = context
        world = builtin_store(context).open(context.options.world, model=context.options.model)
        if world.model is None:
            raise UsageError(f'the world "{world.name}" has no model to measure. Give --model.')
        self._model = world.model
        self._world = world
        self._rung = world.model_rung

    def fingerprints(self) -> dict[str, str]:
        """The world's own prompt does not count, since each candidate brings another."""
        prints = Fingerprints(self._context)
        prints.add(f"the world {self._world.name}", self._world.content_digest)
        prints.add_component(self._rung)
        prints.add_model("world", self._context.options.model or self._world.info.model)
        return prints.result()

    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Iterator[Outcome]:
        attempt = partial(self._outcome, candidate)
        yield from as_finished(attempt, tasks, self._context.options.concurrency)

    def _outcome(self, candidate: Candidate, task: Task) -> Outcome:
        outcome = partial(Outcome, task_id=task.task_id)
        prompt = candidate.files.get(PROMPT_FILE, "")
        if not prompt.strip():
            return outcome(error=f"{PROMPT_FILE} is missing or empty", owner="candidate")
        steps = steps_in(task.reference)
        if not steps:
            raise UsageError(f"the task {task.task_id} has no recorded step as its reference.")
        action, real = steps[0].action, steps[0].observation
        session = Session(id="", task=task.metadata.get("task"), history=steps_in(task.history))
        with self._context.service(Meter).charging(candidate.id or None) as bill:
            try:
                guess = self._rung.guess(self._model, prompt, action, session, task.group or "")
            except InfrastructureError as error:
                return outcome(
                    error=str(error), owner="infrastructure", retry=error.retry, bill=bill
                )
        reason = f"The real result was: {clipped(real.content)}"
        if guess is None:
            return outcome(score=0, reason=f"The reply had the wrong shape. {reason}", bill=bill)
        score = likeness(guess, real) if is_failure(guess) == is_failure(real) else 0.0
        said = Message(role="assistant", content=guess.content)
        episode = Episode(messages=[said], answer=guess.content)
        return outcome(
            score=score, reason="Exact." if score == 1 else reason, episode=episode, bill=bill
        )
