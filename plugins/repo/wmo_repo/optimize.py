"""`wmo optimize repo`, where proposers make the edits, and `wmo try`, where the user does."""

from argparse import ArgumentParser, Namespace

from wmo_core import CandidateError, Candidates, Context, Report, Search, UsageError, covers
from wmo_repo.options import add_flags
from wmo_repo.project import Project


class OptimizeRepo:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._search = context.service(Search)

    def configure(self, parser: ArgumentParser) -> None:
        add_flags(parser)
        self._search.configure(parser)

    def run(self, args: Namespace) -> Report:
        project = Project.open(self._context, args)
        project.announce(self._context, project.uncommitted(self._context))
        return self._search.optimize(project.subject(), args)


class Try:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._search = context.service(Search)

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "-m", "--message", required=True, metavar="HYPOTHESIS", help="why it should be better"
        )
        add_flags(parser)
        self._search.configure(parser, proposing=False)

    def run(self, args: Namespace) -> Report:
        project, candidates = Project.open(self._context, args), self._context.service(Candidates)
        uncommitted = project.uncommitted(self._context)
        # A new file outside the targets is a stray. An edit out there is tried, and rejected.
        tried = [
            path
            for path in uncommitted
            if path in project.head.files or covers(project.protection.targets, path)
        ]
        try:
            challenger = candidates.snapshot(project.repository.root, tried, args.message)
        except CandidateError as error:
            raise UsageError(f"cannot try the working tree: {error}") from error
        if not candidates.changed(project.head, challenger):
            raise UsageError(
                "no target differs from HEAD. Edit one and leave it uncommitted, "
                "or use wmo compare for two commits."
            )
        project.announce(self._context, sorted(set(uncommitted) - set(tried)))
        return self._search.prove(project.subject(), challenger, args.message, args)
