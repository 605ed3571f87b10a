"""The proposer `optimizer-agent`: for each proposal, a new project and one turn in it."""

import stat
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from pydantic import BaseModel, PositiveFloat

from wmo_core import (
    Candidate,
    CandidateError,
    Candidates,
    Context,
    Evidence,
    HarnessDoc,
    Projects,
    Proposal,
    Sandbox,
    describe,
)
from wmo_optimizer_agent.copying import check_copying

TOOLS = ("bash", "read_file", "submit")
_TREE = "candidate"
_HYPOTHESIS = 1000


def optimizer_agent(name: str = "optimizer", *, runtime: str = "kit-python") -> HarnessDoc:
    """An agent that edits a whole source tree with a shell."""
    return _agent(Context(), name, runtime)


def _agent(context: Context, name: str, runtime: str) -> HarnessDoc:
    return context.service(Projects).agent(name, _prompt("system"), TOOLS, runtime)


class OptimizerAgentProposer:
    class Options(BaseModel):
        timeout_seconds: PositiveFloat = 3600
        runtime: str = "kit-python"
        allow_unsandboxed: bool = False

    def __init__(self, context: Context) -> None:
        self._options: OptimizerAgentProposer.Options = context.options
        self._projects, self._store = context.service(Projects), context.service(Candidates)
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
            self._store.export(parent, tree := Path(folder, _TREE))
            project = self._projects.open(
                Path(folder),
                shown={"evidence": evidence.folder},
                allow_unsandboxed=self._options.allow_unsandboxed,
            )
            try:
                timeout = self._options.timeout_seconds
                episode = project.run(self._agent, self._model, request, timeout=timeout)
                said, stopped = episode.answer, "its turns ran out" * (episode.stop != "done")
            except (CandidateError, TimeoutError) as error:  # its edits are paid for, and may do
                said, stopped = "", describe(error)
            _check_tree(tree)
            changes = self._store.changes(parent, tree)
        if not changes:
            raise CandidateError(f"the agent changed nothing: {stopped or _short(said, 200)}")
        check_copying(changes, parent, evidence)
        unsaid = f"Changes to {', '.join(changes)}, with no claim: {stopped or 'it made none'}."
        return Proposal(_short(said or unsaid, _HYPOTHESIS), changes)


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
