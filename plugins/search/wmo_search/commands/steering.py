"""The `wmo runs` commands that change how a run goes on."""

from argparse import ArgumentParser, Namespace
from typing import cast

from wmo_core import Report, Search, UsageError
from wmo_search import flags
from wmo_search.commands.runs import OfRun, find
from wmo_search.run import passed_screening
from wmo_search.service import SearchService


class ResumeRun(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        flags.add(parser, "budgets, for the whole run", ("max_candidates", *flags.BUDGETS))
        flags.add(parser, "running", flags.RUNNING)

    def run(self, args: Namespace) -> Report:
        return cast(SearchService, self.context.service(Search)).resume(args.run, args)


class Prune(OfRun):
    pruned = True

    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("candidate", metavar="CANDIDATE")

    def run(self, args: Namespace) -> Report:
        summary = self.ledger.run(args.run)
        record = find(summary, args.candidate)
        if record.status == "champion" or not passed_screening(record):
            raise UsageError(f"{record.id} is {record.status}. Name a promising candidate.")
        record.pruned = self.pruned
        self.ledger.save_candidates(summary.run, [record])
        will = "will not" if self.pruned else "may again"
        text = f"The search {will} build on {record.id} or put it to the proof."
        return Report(summary.model_dump(mode="json"), text)


class Restore(Prune):
    pruned = False
