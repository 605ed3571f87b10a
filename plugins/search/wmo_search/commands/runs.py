"""The `wmo runs` commands that only read."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import (
    Candidate,
    CandidateRecord,
    Candidates,
    Context,
    Ledger,
    Report,
    RunSummary,
    UsageError,
    suggest,
    table,
)
from wmo_search import reports


class OfRun:
    """A command whose first argument is a run."""

    def __init__(self, context: Context) -> None:
        self.context, self.ledger = context, context.service(Ledger)

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", help="its id, the start of that, or latest")

    def files(self, summary: RunSummary, name: str) -> Candidate:
        record = find(summary, name)
        if record.status == "rejected" and not record.tree:
            raise UsageError(f"{record.id} has no files to show: {record.reason}")
        return self.context.service(Candidates).get(record.id, summary.repository)


class ListRuns(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        pass

    def run(self, args: Namespace) -> Report:
        runs = self.ledger.runs()
        facts = [reports.facts(summary) for summary in runs]
        columns = ["run", "started", "subject", "status", "verdict"]
        columns += ["baseline", "champion", "tried", "cost"]
        text = table([columns, *([row[name] for name in columns] for row in facts)])
        empty = "There are no runs yet. Start one with wmo optimize, or try wmo demo."
        return Report([run.model_dump(mode="json") for run in runs], text if runs else empty)


class ShowRun(OfRun):
    def run(self, args: Namespace) -> Report:
        summary = self.ledger.run(args.run)
        return Report(
            summary.model_dump(mode="json"),
            reports.of_run(summary, self.context.root, candidates=True),
        )


class DiffRun(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument(
            "candidate", nargs="?", metavar="CANDIDATE", help="default: the champion"
        )
        parser.add_argument("--against", metavar="CANDIDATE", help="default: the baseline")

    def run(self, args: Namespace) -> Report:
        summary = self.ledger.run(args.run)
        old = self.files(summary, args.against or summary.baseline.id)
        new = self.files(summary, args.candidate or summary.champion.id)
        if not (args.candidate or summary.improved):
            self.context.say(
                "The baseline is still the champion. Name a candidate to see its change."
            )
        diff = self.context.service(Candidates).diff(old, new)
        return Report(summary.model_dump(mode="json") | {"diff": diff}, diff.removesuffix("\n"))


class ExportRun(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
        parser.add_argument("--candidate", metavar="ID", help="another one than the champion")

    def run(self, args: Namespace) -> Report:
        summary = self.ledger.run(args.run)
        candidate = self.files(summary, args.candidate or summary.champion.id)
        if args.folder.is_dir() and any(args.folder.iterdir()):
            raise UsageError(f"{args.folder} is not empty. Name a new or empty folder.")
        self.context.service(Candidates).export(candidate, args.folder)
        status = find(summary, candidate.id).status
        note = "" if args.candidate or summary.improved else " Nothing was proven."
        data = summary.model_dump(mode="json") | {
            "exported": candidate.id,
            "folder": str(args.folder),
        }
        return Report(data, f"Wrote {candidate.id} ({status}) to {args.folder}.{note}")


class CompareRuns(OfRun):
    def configure(self, parser: ArgumentParser) -> None:
        super().configure(parser)
        parser.add_argument("others", nargs="+", metavar="RUN")

    def run(self, args: Namespace) -> Report:
        runs = [self.ledger.run(name) for name in (args.run, *args.others)]
        facts = [reports.facts(summary) for summary in runs]
        text = table([name, *(row[name] for row in facts)] for name in facts[0])
        note = "This is no test of one champion against another: export them, and use wmo compare."
        return Report([run.model_dump(mode="json") for run in runs], f"{text}\n\n{note}")


def find(summary: RunSummary, name: str) -> CandidateRecord:
    """A candidate by its id, or by the start of that."""
    found = [record for record in summary.candidates if record.id.startswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f'"{name}" begins {len(found)} candidates. Write more of the id.')
    known = [record.id for record in summary.candidates[-12:]]
    raise UsageError(f'the run {summary.run} has no candidate "{name}". {suggest(name, known)}')
