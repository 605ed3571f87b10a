"""The retired `Search` service, as a thin layer over `Optimizer`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TypeAlias

from wmo_core import (
    Candidate,
    Challenger,
    Context,
    Report,
    SearchOptions,
    Subject,
    add_search_flags,
    run_report,
    start_run,
)


class SearchByFlags:
    Options: TypeAlias = SearchOptions

    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser, *, proposing: bool = True) -> None:
        add_search_flags(parser, "search" if proposing else "proof")

    def optimize(self, subject: Subject, args: Namespace) -> Report:
        return self._report(subject, None, args)

    def prove(
        self, subject: Subject, challenger: Candidate, hypothesis: str, args: Namespace
    ) -> Report:
        return self._report(subject, Challenger(challenger, hypothesis), args)

    def _report(self, subject: Subject, challenger: Challenger | None, args: Namespace) -> Report:
        options, dry_run = SearchOptions.from_flags(vars(args)), bool(vars(args).get("dry_run"))
        start = partial(start_run, self._context, subject, options, challenger, dry_run=dry_run)
        return run_report(self._context, start)
