"""`wmo optimize repo`, where proposers make the edits, and `wmo try`, where the user does."""

from argparse import ArgumentParser, Namespace
from functools import partial

from wmo_core import (
    Candidate,
    CandidateError,
    Candidates,
    Challenger,
    Context,
    Estimate,
    Report,
    RunSummary,
    Search,
    SearchOptions,
    Subject,
    UsageError,
    add_search_flags,
    covers,
    run_report,
    start_run,
)
from wmo_repo.options import Options, add_flags, from_flags
from wmo_repo.project import Project


def optimize_repo(
    context: Context,
    measuring: Options,
    options: SearchOptions,
    *,
    save: bool = False,
    dry_run: bool = False,
) -> RunSummary | Estimate:
    """Search from HEAD of the repository around the working folder."""
    return start_run(context, _head(context, measuring, save), options, dry_run=dry_run)


class OptimizeRepo:
    def __init__(self, context: Context) -> None:
        self._context, self._replacement = context, _replaced_search(context)

    def configure(self, parser: ArgumentParser) -> None:
        add_flags(parser)
        if self._replacement:
            self._replacement.configure(parser)
        else:
            add_search_flags(parser)

    def run(self, args: Namespace) -> Report:
        context, measuring = self._context, from_flags(args)
        if self._replacement:
            return self._replacement.optimize(_head(context, measuring, args.save), args)
        options = SearchOptions.from_flags(vars(args))
        start = partial(
            optimize_repo, context, measuring, options, save=args.save, dry_run=args.dry_run
        )
        return run_report(context, start)


class Try:
    def __init__(self, context: Context) -> None:
        self._context, self._replacement = context, _replaced_search(context)

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "-m", "--message", required=True, metavar="HYPOTHESIS", help="why it should be better"
        )
        add_flags(parser)
        if self._replacement:
            self._replacement.configure(parser, proposing=False)
        else:
            add_search_flags(parser, "proof")

    def run(self, args: Namespace) -> Report:
        context = self._context
        project = Project.open(context, from_flags(args), save=args.save)
        edited = _working_tree(context, project, args.message)
        subject = project.subject()
        if self._replacement:
            return self._replacement.prove(subject, edited, args.message, args)
        options = SearchOptions.from_flags(vars(args))
        challenger = Challenger(edited, args.message, name="your change")
        start = partial(start_run, context, subject, options, challenger, dry_run=args.dry_run)
        return run_report(context, start)


def _head(context: Context, measuring: Options, save: bool) -> Subject:
    project = Project.open(context, measuring, save=save)
    project.announce(context, project.uncommitted(context))
    return project.subject()


def _working_tree(context: Context, project: Project, message: str) -> Candidate:
    """The user's uncommitted edits as a commit."""
    candidates, uncommitted = context.service(Candidates), project.uncommitted(context)
    # A new file outside the targets is a stray. An edit out there is tried, and rejected.
    tried = [
        path
        for path in uncommitted
        if path in project.head.files or covers(project.protection.targets, path)
    ]
    try:
        edited = candidates.snapshot(project.repository.root, tried, message)
    except CandidateError as error:
        raise UsageError(f"cannot try the working tree: {error}") from error
    if not candidates.changed(project.head, edited):
        raise UsageError(
            "no target differs from HEAD. Edit one and leave it uncommitted, "
            "or use wmo compare for two commits."
        )
    project.announce(context, sorted(set(uncommitted) - set(tried)))
    return edited


def _replaced_search(context: Context) -> Search | None:
    """A plugin of the first release may have put its own `Search` in place of ours."""
    has = context.registry.has
    if has("service", "search") and not has("service", "optimizer"):
        return context.service(Search)
    return None
