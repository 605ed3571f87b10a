"""The proposer `optimizer-agent`: for each proposal, a new project and one turn in it."""

import stat
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import BaseModel, PositiveFloat

from wmo_core import (
    Candidate,
    CandidateError,
    Candidates,
    Context,
    CopyCheck,
    Evidence,
    HarnessDoc,
    Projects,
    Proposal,
    Sandbox,
    covers,
    describe,
)

TOOLS = ("bash", "read_file", "submit")
_TREE = "candidate"
_LONGEST_HYPOTHESIS = 1000
_MOST_KNOWN_FILES = 200


def optimizer_agent(name: str = "optimizer", *, runtime: str = "kit-python") -> HarnessDoc:
    """An agent that edits a whole source tree with a shell."""
    return _agent(Context(), name, runtime)


def _agent(context: Context, name: str, runtime: str) -> HarnessDoc:
    return context.service(Projects).agent(name, _prompt("system"), TOOLS, runtime)


class _Ending(NamedTuple):
    """How the agent's turn ended: its answer, and what stopped it if it did not finish."""

    answer: str = ""
    stopped_by: str = ""


class OptimizerAgentProposer:
    class Options(BaseModel):
        timeout_seconds: PositiveFloat = 3600
        runtime: str = "kit-python"
        allow_unsandboxed: bool = False

    def __init__(self, context: Context) -> None:
        self._options: OptimizerAgentProposer.Options = context.options
        self._projects = context.service(Projects)
        self._store = context.service(Candidates)
        self._agent = _agent(context, "optimizer", self._options.runtime)
        self._model = context.model()
        context.service(Sandbox).check(allow_unsandboxed=self._options.allow_unsandboxed)

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        if evidence.flawless:
            return
        siblings: list[str] = []
        for _ in range(evidence.wanted):
            try:
                proposal = self._attempt(parent, evidence, siblings)
            except CandidateError as error:
                yield error
            else:
                siblings.append(proposal.hypothesis)
                yield proposal

    def _attempt(self, parent: Candidate, evidence: Evidence, siblings: list[str]) -> Proposal:
        request = Template(_prompt("request")).substitute(
            guide=self._projects.guide(evidence.subject),
            brief=evidence.brief.strip(),
            parent=parent.id,
            siblings="\n".join(f"- {hypothesis}" for hypothesis in siblings) or "None.",
        )
        with TemporaryDirectory(prefix="wmo-project-", ignore_cleanup_errors=True) as folder:
            tree = Path(folder, _TREE)
            self._store.export(parent, tree)
            ending = self._run_agent(Path(folder), request, evidence)
            _check_tree(tree)
            changes = self._store.changes(parent, tree)
        if not changes:
            why = ending.stopped_by or _short(ending.answer, 200)
            raise CandidateError(f"the agent changed nothing: {why}")
        _check_copying(changes, parent, evidence)
        why = ending.stopped_by or "it made none"
        hypothesis = ending.answer or f"Changes to {', '.join(changes)}, with no claim: {why}."
        return Proposal(_short(hypothesis, _LONGEST_HYPOTHESIS), changes)

    def _run_agent(self, folder: Path, request: str, evidence: Evidence) -> _Ending:
        project = self._projects.open(
            folder,
            shown={"evidence": evidence.folder},
            allow_unsandboxed=self._options.allow_unsandboxed,
        )
        try:
            timeout = self._options.timeout_seconds
            episode = project.run(self._agent, self._model, request, timeout=timeout)
        except (CandidateError, TimeoutError) as error:  # its edits are paid for, and may be good
            return _Ending(stopped_by=describe(error))
        if episode.stop != "done":
            return _Ending(episode.answer, stopped_by="its turns ran out")
        return _Ending(episode.answer)


def _check_copying(
    changes: Mapping[str, str | None], parent: Candidate, evidence: Evidence
) -> None:
    """Refuse a copy from a training task, unless a tool or an accepted tree already had it."""
    accepted = [parent]
    for record in evidence.earlier:
        if record.status != "rejected" and record.id in evidence.rivals:
            accepted.append(evidence.rivals[record.id])
    known = [tool.model_dump_json() for tool in evidence.tools]
    for tree in accepted:
        known += [tree.files.get(path, "") for path in changes]
    targets = (path for path in parent.files if covers(evidence.targets or ["."], path))
    known += [parent.files[path] for path in islice(targets, _MOST_KNOWN_FILES)]
    ids = [outcome.task_id for outcome in evidence.outcomes]
    if reason := CopyCheck.for_training(evidence.tasks, ids, known).refusal(changes):
        raise CandidateError(reason)


def _check_tree(tree: Path) -> None:
    """Git reads the tree outside the sandbox: it must not be led elsewhere, or wait on a pipe."""
    if tree.is_symlink() or not tree.is_dir():
        raise CandidateError(f"{_TREE}/ was removed, or replaced by a link")
    folders = [tree]
    while folders:
        for path in folders.pop().iterdir():
            mode = path.lstat().st_mode
            if path.name == ".git" and path.parent != tree:  # git obeys a submodule's settings
                raise CandidateError(f"{path.relative_to(tree)} makes a repository inside the tree")
            if stat.S_ISDIR(mode):
                folders.append(path)
            elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                raise CandidateError(f"{path.relative_to(tree)} is not a regular file")


def _short(text: str, width: int) -> str:
    return " ".join(text.split())[:width]


def _prompt(name: str) -> str:
    return (files(__package__) / f"prompts/{name}.md").read_text(encoding="utf-8")
