"""A world's prompt as the subject of a search."""

from wmo_core import Candidate, Candidates, Context, Subject, SubjectKind, UsageError, Worlds

_FILE = "prompt.md"
_GOAL = "The score is how near the model's result for a tool call comes to the recorded one."


class PromptKind(SubjectKind):
    def __init__(self, context: Context) -> None:
        self._context = context

    def keep(self, subject: Subject, champion: Candidate) -> str:
        world = self._context.service(Worlds).open(subject.save_as, model=False)
        [path] = subject.targets
        world.save_prompt(champion.files[path])
        return str(world.info.folder / path)


def prompt_subject(context: Context, name: str | None, model: str | None) -> Subject:
    """The prompt, to be measured on the recorded steps that only a model can answer."""
    world = context.service(Worlds).open(name, model=False)
    model = model or world.info.model
    if not model:
        raise UsageError(
            f'the world "{world.name}" has no model, so its prompt is never used. '
            "Build it with --model, or add --model here."
        )
    tasks = world.fidelity_tasks()
    if not tasks:
        raise UsageError(
            f'records and rules answer every step of "{world.name}", so its prompt cannot be '
            "measured. Add traces with wmo build --add."
        )
    if model != world.info.model:
        context.say(f"The prompt will be proven for {model}. Build the world with that model.")
    baseline = context.service(Candidates).commit(None, {_FILE: world.prompt}, "The baseline")
    return Subject(
        kind="prompt",
        baseline=baseline.id,
        benchmark="fidelity",
        options={"world": world.name, "model": model},
        models={"agent": model},  # the role that proposers and the estimate fall back on
        tasks=tasks,
        targets=[_FILE],
        goal=_GOAL,
        tools=list(world.tools),
        save_as=world.name,
    )
