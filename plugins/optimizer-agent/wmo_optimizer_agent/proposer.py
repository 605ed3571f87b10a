"""The proposer `optimizer-agent`: for each proposal, a new project and one turn in it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import BaseModel, PositiveFloat

from wmo_core import (
    Candidate,
    CandidateError,
    Candidates,
    Context,
    CopyCheck,
    Episode,
    Evidence,
    HarnessDoc,
    Json,
    Projects,
    ProjectsWithTools,
    Proposal,
    Sandbox,
    ToolSpec,
    covers,
    describe,
    fits,
)
from wmo_optimizer_agent import request
from wmo_optimizer_agent.workspace import Workspace

TOOLS = ("bash", "read_file", "submit")
_LONGEST_HYPOTHESIS = 1000
_MOST_KNOWN_FILES = 200

_OwnTools = list[tuple[ToolSpec, Callable[[Json], str]]]


def optimizer_agent(name: str = "optimizer", *, runtime: str = "kit-python") -> HarnessDoc:
    """An agent that edits a whole source tree with a shell."""
    return _agent(Context(), name, runtime)


def _agent(context: Context, name: str, runtime: str) -> HarnessDoc:
    return context.service(Projects).agent(name, request.prompt("system"), TOOLS, runtime)


class _Ending(NamedTuple):
    """How the agent's turn ended: its answer, and what stopped it if it did not finish."""

    answer: str = ""
    stopped_by: str = ""


class OptimizerAgentProposer:
    concurrent = True

    class Options(BaseModel):
        timeout_seconds: PositiveFloat = 3600
        runtime: str = "kit-python"
        allow_unsandboxed: bool = False
        try_out: bool = True

    def __init__(self, context: Context) -> None:
        self._options: OptimizerAgentProposer.Options = context.options
        self._projects = context.service(Projects)
        self._with_tools = _with_tools(self._projects)
        self._store = context.service(Candidates)
        self._agent = _agent(context, "optimizer", self._options.runtime)
        self._model = context.model()
        context.service(Sandbox).check(allow_unsandboxed=self._options.allow_unsandboxed)

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        if evidence.flawless:
            return
        if not self._options.try_out:
            evidence = replace(evidence, try_out=None)
        if self._with_tools is None:
            evidence = replace(evidence, try_out=None, links={})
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
        with TemporaryDirectory(prefix="wmo-project-", ignore_cleanup_errors=True) as folder:
            workspace = Workspace(self._store, parent, evidence, Path(folder))
            guide = self._projects.guide(evidence.subject)
            asked = request.request(evidence, guide, workspace.links, siblings)
            ending = self._run_agent(workspace, asked, parent, evidence)
            changes = workspace.changes()
        if not changes:
            why = ending.stopped_by or _short(ending.answer, 200)
            raise CandidateError(f"the agent changed nothing: {why}")
        _check_copying(changes, parent, evidence)
        why = ending.stopped_by or "it made none"
        hypothesis = ending.answer or f"Changes to {', '.join(changes)}, with no claim: {why}."
        return Proposal(_short(hypothesis, _LONGEST_HYPOTHESIS), changes)

    def _run_agent(
        self, workspace: Workspace, asked: str, parent: Candidate, evidence: Evidence
    ) -> _Ending:
        try:
            episode = self._turn(workspace, asked, _own_tools(workspace, parent, evidence))
        except (CandidateError, TimeoutError) as error:  # its edits are paid for, and may be good
            return _Ending(stopped_by=describe(error))
        if episode.stop != "done":
            return _Ending(episode.answer, stopped_by="its turns ran out")
        return _Ending(episode.answer)

    def _turn(self, workspace: Workspace, asked: str, tools: _OwnTools) -> Episode:
        folder, shown, timeout = workspace.folder, workspace.shown, self._options.timeout_seconds
        unsandboxed = self._options.allow_unsandboxed
        if self._with_tools is None:
            plain = self._projects.open(folder, shown=shown, allow_unsandboxed=unsandboxed)
            return plain.run(self._agent, self._model, asked, timeout=timeout)
        project = self._with_tools.open(
            folder, shown=shown, stand_ins=workspace.stand_ins, allow_unsandboxed=unsandboxed
        )
        return project.run(self._agent, self._model, asked, timeout=timeout, own_tools=tools)


def _with_tools(projects: object) -> ProjectsWithTools | None:
    """None for a third party's service that takes only what `Projects` declares."""
    return projects if fits(projects, ProjectsWithTools) and projects.takes_tools else None


def _own_tools(workspace: Workspace, parent: Candidate, evidence: Evidence) -> _OwnTools:
    """`try_out`, where the search offers it."""
    measure = evidence.try_out
    if measure is None:
        return []

    def try_out(arguments: Json) -> str:
        try:
            changes = workspace.changes()
            _check_copying(changes, parent, evidence)
        except CandidateError as error:
            return f"Not tried, since it would be rejected: {error}"
        return measure(Proposal("", changes))

    return [(request.try_out_tool(), try_out)]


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
    targets = (path for path in targets if path not in evidence.withheld)
    known += [parent.files[path] for path in islice(targets, _MOST_KNOWN_FILES)]
    ids = [outcome.task_id for outcome in evidence.outcomes]
    if reason := CopyCheck.for_training(evidence.tasks, ids, known).refusal(changes):
        raise CandidateError(reason)


def _short(text: str, width: int) -> str:
    return " ".join(text.split())[:width]
