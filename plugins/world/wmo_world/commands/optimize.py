"""`wmo optimize world`: search for a better prompt for a world's model."""

from argparse import ArgumentParser, Namespace
from functools import partial

from wmo_core import (
    Context,
    Report,
    SearchOptions,
    add_search_flags,
    positive,
    run_report,
    start_run,
)
from wmo_world.prompt_subject import prompt_subject


class OptimizeWorld:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--model", metavar="SPEC", help="the world's model (the one that it was built with)")
        add("--max-tasks", type=positive(int), metavar="N", help="use only this many steps")
        add_search_flags(parser)

    def run(self, args: Namespace) -> Report:
        context, options = self._context, SearchOptions.from_flags(vars(args))
        subject = prompt_subject(context, args.world, args.model)
        start = partial(start_run, context, subject, options, dry_run=args.dry_run)
        return run_report(context, start)
