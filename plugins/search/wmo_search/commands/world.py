"""`wmo optimize world`: describe a world's prompt, and its recorded steps, to the search."""

from argparse import ArgumentParser, Namespace

from wmo_core import Candidates, Context, Report, Search, Subject, UsageError, Worlds, positive

_FILE = "prompt.md"
_GOAL = "The score is how near the model's result for a tool call comes to the recorded one."


class OptimizeWorld:
    def __init__(self, context: Context) -> None:
        self._context, self._search = context, context.service(Search)

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--model", metavar="SPEC", help="the world's model (the one that it was built with)")
        add("--max-tasks", type=positive(int), metavar="N", help="use only this many steps")
        self._search.configure(parser)

    def run(self, args: Namespace) -> Report:
        context = self._context
        world = context.service(Worlds).open(args.world, model=False)
        if not (model := args.model or world.info.model):
            raise UsageError(
                f'the world "{world.name}" has no model, so its prompt is never used. '
                "Build it with --model, or add --model here."
            )
        if not (tasks := world.fidelity_tasks()):
            raise UsageError(
                f'records and rules answer every step of "{world.name}", so its prompt cannot be '
                "measured. Add traces with wmo build --add."
            )
        if model != world.info.model:
            context.say(f"The prompt will be proven for {model}. Build the world with that model.")
        baseline = context.service(Candidates).commit(None, {_FILE: world.prompt}, "The baseline")
        subject = Subject(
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
        return self._search.optimize(subject, args)
