"""`wmo runs checkout`: put a candidate's files into the working tree, to build on them."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from wmo_core import Context, Ledger, Report, UsageError
from wmo_repo.named_runs import project_of
from wmo_repo.repository import Repository, some
from wmo_repo.working_tree import WorkingTree, candidate_of, worktree_of

_PLAINLY = ("--literal-pathspecs", "-c", f"core.hooksPath={os.devnull}")


class CheckOut:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", help="its name or id, or latest")
        parser.add_argument(
            "candidate",
            metavar="CANDIDATE",
            nargs="?",
            default="best",
            help="an id, baseline or best (best)",
        )
        parser.add_argument("--force", action="store_true", help="drop edits that no try holds")

    def run(self, args: Namespace) -> Report:
        context = self._context
        run = context.service(Ledger).run(args.run)
        if run.subject != "repo":
            raise UsageError(f"{run.run} is not a repository's run. Use wmo runs export.")
        record, here = candidate_of(run.run, run.candidates, args.candidate), worktree_of(run)
        if not record.tree:
            raise UsageError(f"{record.id} has no files to show: {record.reason}")
        project = replace(project_of(context, run), repository=here)
        tree = WorkingTree.read(context, project, "Edits that wmo runs checkout set aside")
        if not tree.is_kept_in(run.candidates):
            if not args.force:
                raise UsageError(
                    f"your edits to {some(tree.edits)} are in no candidate of {run.run}. "
                    "Try them or commit them, or drop them with --force."
                )
            context.say(f"The edits that are dropped are in commit {tree.edited.id}.")
        before = here.git("branch", "--show-current") or tree.head.id
        _drop_edits(here, tree)
        here.git(*_PLAINLY, "checkout", "--quiet", "--detach", record.id, "--")
        return Report(
            {"run": run.run, "candidate": record.model_dump(mode="json"), "before": before},
            f"HEAD is now {record.id} ({record.status}), on no branch. "
            f"To go back: git checkout {before}",
        )


def _drop_edits(here: Repository, tree: WorkingTree) -> None:
    """Only those that the snapshot holds. `git checkout --force` would take others with them."""
    changed = set(tree.store.changed(tree.head, tree.edited))
    tracked = [path for path in tree.edits if path in tree.head.files]
    new = [path for path in tree.edits if path not in tree.head.files and path in changed]
    if new:
        here.git(*_PLAINLY, "rm", "--quiet", "--cached", "--force", "--ignore-unmatch", "--", *new)
    for path in new:
        (here.root / path).unlink(missing_ok=True)
    if tracked:
        here.git(*_PLAINLY, "restore", "--source=HEAD", "--staged", "--worktree", "--", *tracked)
