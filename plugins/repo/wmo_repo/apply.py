"""`wmo runs apply`: the champion as one commit on a new branch."""

import shlex
from argparse import ArgumentParser, Namespace

from wmo_core import Context, Ledger, Report, RunSummary, UsageError
from wmo_repo.repository import Repository

_LONGEST_SUBJECT = 72
_WMO_AS_AUTHOR = {
    "GIT_AUTHOR_NAME": "wmo",
    "GIT_AUTHOR_EMAIL": "wmo@localhost",
    "GIT_COMMITTER_NAME": "wmo",
    "GIT_COMMITTER_EMAIL": "wmo@localhost",
}


class Apply:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", nargs="?", default="latest")
        parser.add_argument("--branch", metavar="NAME", help="the branch to make (wmo/RUN)")

    def run(self, args: Namespace) -> Report:
        run = self._context.service(Ledger).run(args.run)
        if run.subject not in ("repo", "agent") or not run.repository:
            raise UsageError(f"{run.run} is not a repository's run. Use wmo runs export.")
        if not run.improved:
            raise UsageError(f"{run.run} proved no gain, so there is nothing to apply.")
        repository, branch = Repository(run.repository), args.branch or f"wmo/{run.run}"
        repository.git("check-ref-format", "--branch", branch)
        tree = repository.git("rev-parse", f"{run.champion.id}^{{tree}}")
        listing = repository.git("branch", "--list", "--format=%(objectname) %(tree)", branch)
        commit, _, branch_tree = listing.partition(" ")
        if branch_tree and branch_tree != tree:
            raise UsageError(f'the branch "{branch}" exists. Name a new one with --branch.')
        if not branch_tree:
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
        return repository.git(*words, env=_WMO_AS_AUTHOR)


def _message(run: RunSummary) -> str:
    """The hypotheses that led to the champion, the last as the subject, and then the proof."""
    hypotheses = _hypotheses(run)
    subject = f"Apply the champion of {run.run}"
    if hypotheses and 0 < len(hypotheses[-1]) <= _LONGEST_SUBJECT:
        subject = hypotheses[-1]
    body = ""
    if hypotheses != [subject]:
        body = "\n".join(f"- {hypothesis}" for hypothesis in hypotheses)
    return "\n\n".join(filter(None, [subject, body, run.result, f"wmo run: {run.run}"]))


def _hypotheses(run: RunSummary) -> list[str]:
    """One line for each candidate on the way from the baseline to the champion."""
    records = {record.id: record for record in run.candidates if record.status != "rejected"}
    hypotheses = []
    candidate_id = run.champion.id
    while candidate_id != run.baseline.id and candidate_id in records:
        record = records.pop(candidate_id)
        hypotheses.append(" ".join(record.hypothesis.replace("\0", "").split()))
        candidate_id = record.parent or ""
    return hypotheses[::-1]
