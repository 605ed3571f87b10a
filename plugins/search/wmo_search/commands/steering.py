"""The `wmo runs` commands that change how a run goes on."""

from argparse import ArgumentParser, Namespace
from functools import partial

from wmo_core import (
    Optimizer,
    Report,
    SearchOptions,
    UsageError,
    add_search_flags,
    positive,
    run_report,
)
from wmo_search.commands.runs import OfRun, find
from wmo_search.records import passed_screening


class ResumeRun(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        add_search_flags(parser, "resume")
        parser.add_argument(
            "--max-pairs",
            type=positive(int),
            metavar="N",
            help="raise it for a named run's later proofs",
        )

    def run(self, args: Namespace) -> Report:
        optimizer, options = self.context.service(Optimizer), SearchOptions.from_flags(vars(args))
        return run_report(self.context, partial(optimizer.resume, args.run, options))


class Prune(OfRun):
    pruned = True

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("candidate", metavar="CANDIDATE")

    def run(self, args: Namespace) -> Report:
        summary = self.ledger.run(args.run)
        record = find(summary, args.candidate)
        is_unscreened = summary.named and record.status == "pending"  # as after a try that hung
        if record.status == "champion" or not (passed_screening(record) or is_unscreened):
            raise UsageError(f"{record.id} is {record.status}. Name a promising candidate.")
        record.pruned = self.pruned
        self.ledger.save_candidates(summary.run, [record])
        will = "will not" if self.pruned else "may again"
        text = f"The search {will} build on {record.id} or put it to the proof."
        return Report(summary.model_dump(mode="json"), text)


class Restore(Prune):
    pruned = False
