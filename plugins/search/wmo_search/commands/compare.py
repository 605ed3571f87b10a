"""`wmo compare A B`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from wmo_core import (
    Comparison,
    Context,
    Report,
    SearchOptions,
    add_agent_flags,
    add_search_flags,
    run_report,
)
from wmo_search.comparing import compare


class Compare:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        parser.epilog = (
            "A and B are models if both are PROVIDER:MODEL, and your own agents if both are "
            "FILE.py:NAME or command:CMD. With such an --agent they are its commits. Otherwise "
            "they are harnesses if there is a --model, or commits for which --benchmark is a "
            "command."
        )
        add("a", metavar="A", help="what you have")
        add("b", metavar="B", help="what might replace it")
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--require", choices=["better", "no-worse"], help="exit 1 unless that is proven of B")
        add(
            "--fail-on-regression",
            action="store_true",
            help="exit 1 if B is proven worse, or looks it and the test cannot tell",
        )
        add("--agent", default="default", help="what two models or two commits run (default)")
        add("--gate", action="append", metavar="CMD", help="a command that each commit must pass")
        add("--score", metavar="HOW", help="for commits: wall, cpu, regex:PATTERN or json:PATH")
        add("--metric", choices=["max", "min"], help="which way a commit's score is better")
        add_search_flags(parser, "proof", tasks=True)
        add_agent_flags(parser)

    def run(self, args: Namespace) -> Report:
        comparison = Comparison.from_flags(vars(args))
        options = SearchOptions.from_flags(vars(args))
        start = partial(compare, self._context, comparison, options, dry_run=args.dry_run)
        return run_report(self._context, start)
