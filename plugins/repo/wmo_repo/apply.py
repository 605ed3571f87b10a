"""`wmo runs apply`: the champion as one commit on a new branch."""

import shlex
from argparse import ArgumentParser, Namespace

from wmo_core import Context, Ledger, Report, RunSummary, UsageError
from wmo_repo.repository import Repository

_NOBODY = {"NAME": "wmo", "EMAIL": "wmo@localhost"}


class Apply:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", nargs="?", default="latest")
        parser.add_argument("--branch", metavar="NAME", help="the branch to make (wmo/RUN)")

    def run(self, args: Namespace) -> Report:
        run = self._context.service(Ledger).run(args.run)
        if run.subject != "repo" or not run.repository:
            raise UsageError(f"{run.run} is not a repository's run. Use wmo runs export.")
        if not run.improved:
            raise UsageError(f"{run.run} proved no gain, so there is nothing to apply.")
        repository, branch = Repository(run.repository), args.branch or f"wmo/{run.run}"
        repository.git("check-ref-format", "--branch", branch)
        tree = repository.git("rev-parse", f"{run.champion.id}^{{tree}}")
        listing = repository.git("branch", "--list", "--format=%(objectname) %(tree)", branch)
        commit, _, found = listing.partition(" ")
        if found and found != tree:
            raise UsageError(f'the branch "{branch}" exists. Name a new one with --branch.')
        if not found:
            commit = _commit(repository, tree, run)
            repository.git("branch", "--", branch, commit)
        return Report(
            {"run": run.run, "branch": branch, "commit": commit},
            f"The champion is on the branch {branch}. To take it: git merge {shlex.quote(branch)}",
        )


def _commit(repository: Repository, tree: str, run: RunSummary) -> str:
    words = ("commit-tree", tree, "-p", run.baseline.id, "-m", _message(run))
    try:
        return repository.git(*words)
    except UsageError:  # git does not know who the user is
        roles = ("AUTHOR", "COMMITTER")
        env = {f"GIT_{role}_{key}": value for role in roles for key, value in _NOBODY.items()}
        return repository.git(*words, env=env)


def _message(run: RunSummary) -> str:
    """The hypotheses that led to the champion, the last as the subject, and then the proof."""
    records = {record.id: record for record in run.candidates if record.status != "rejected"}
    steps, at = [], run.champion.id
    while at != run.baseline.id and (record := records.pop(at, None)):
        steps.append(" ".join(record.hypothesis.replace("\0", "").split()))
        at = record.parent or ""
    subject = steps[0] if steps and 0 < len(steps[0]) <= 72 else f"Apply the champion of {run.run}"
    body = "\n".join(f"- {step}" for step in reversed(steps)) if steps != [subject] else ""
    return "\n\n".join(filter(None, [subject, body, run.result, f"wmo run: {run.run}"]))
