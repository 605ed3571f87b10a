"""The proposer `meta-agent`: one turn to draft, and one to repair what came out invalid."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, PositiveFloat

from wmo_core import (
    Candidate,
    CandidateError,
    Candidates,
    Context,
    Evidence,
    HarnessDoc,
    Project,
    Projects,
    Proposal,
    WmoError,
    describe,
)
from wmo_meta_agent import request
from wmo_meta_agent.deltas import FilesParent, HarnessParent

TOOLS = ("read_file", "write_file", "submit")


def meta_agent(name: str = "meta", *, runtime: str = "kit-python") -> HarnessDoc:
    """An agent that reads evidence and writes proposals. It runs no command."""
    return _agent(Context(), name, runtime)


def _agent(context: Context, name: str, runtime: str) -> HarnessDoc:
    return context.service(Projects).agent(name, request.prompt("system"), TOOLS, runtime)


@dataclass(frozen=True)
class _Round:
    """One request for proposals: where the agent writes them, and what they must fit."""

    project: Project
    parent: HarnessParent | FilesParent
    evidence: Evidence

    def draft(self, path: str) -> Proposal | str:
        """The proposal in a file, or what is wrong with it."""
        try:
            proposal = self.parent.proposal(self.project.read_text(path))
            if not proposal.hypothesis.strip():
                return "its expected_effect is empty"
            self.evidence.check(proposal)
        except FileNotFoundError:
            return "it was never written"
        except (CandidateError, ValueError) as error:
            return str(error)
        return proposal


class MetaAgentProposer:
    class Options(BaseModel):
        timeout_seconds: PositiveFloat = 3600
        runtime: str = "kit-python"
        allow_unsandboxed: bool = False

    def __init__(self, context: Context) -> None:
        self._context = context
        self._projects = context.service(Projects)
        self._options: MetaAgentProposer.Options = context.options
        self._agent = _agent(context, "meta", self._options.runtime)
        self._model = context.model()

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        if evidence.flawless:
            return
        folder = evidence.memory / "project-v1"
        earlier_rounds = len(list(folder.glob("context/*")))
        iteration = f"iteration-{earlier_rounds + 1:04}"
        paths = [f"proposals/{iteration}/proposal-{n + 1:02}.json" for n in range(evidence.wanted)]
        with TemporaryDirectory(prefix="wmo-parent-") as source:
            editable = self._write_parent(parent, evidence, Path(source))
            links = {f"parent/{path}": place for path, place in evidence.links.items()}
            project = self._projects.open(
                folder,
                shown={"evidence": evidence.folder, "parent": Path(source), **links},
                allow_unsandboxed=self._options.allow_unsandboxed,
            )
            guide = self._projects.guide(evidence.subject)
            asked = request.request(evidence, guide, editable, paths)
            asked = asked.encode(errors="replace").decode()
            project.write_text(f"context/{iteration}/REQUEST.md", asked)
            round = _Round(project, editable, evidence)
            faults = yield from self._turn(round, asked, paths)
            if faults:
                faults = yield from self._turn(round, request.repair(asked, faults), list(faults))
        for path, fault in faults.items():
            yield CandidateError(f"{Path(path).name} is invalid after its repair turn: {fault}")

    def _write_parent(
        self, parent: Candidate, evidence: Evidence, source: Path
    ) -> HarnessParent | FilesParent:
        """Write all of the parent into `source`, since the evidence's copy is cut short."""
        if evidence.subject == "harness":
            harness = HarnessParent(parent)
            for path, text in harness.files.items():
                (source / path).parent.mkdir(parents=True, exist_ok=True)
                (source / path).write_bytes(text.encode())
            return harness
        self._context.service(Candidates).export(parent, source)
        for path in evidence.withheld:
            (source / path).unlink(missing_ok=True)
        return FilesParent(parent, evidence)

    def _turn(
        self, round: _Round, instruction: str, paths: list[str]
    ) -> Generator[Proposal, None, dict[str, str]]:
        """Yield the valid drafts, however the turn ended. Return the others' faults by path."""
        stopped: Exception | None = None
        try:
            round.project.run(
                self._agent,
                self._model,
                instruction,
                timeout=self._options.timeout_seconds,
                writable=[*paths, request.NOTES],
            )
        except (WmoError, TimeoutError) as error:
            stopped = error
        faults = {}
        for path in paths:
            draft = round.draft(path)
            if isinstance(draft, Proposal):
                yield draft
            elif stopped:
                faults[path] = f"{draft} (the turn ended: {describe(stopped)})"
            else:
                faults[path] = draft
        if stopped and not isinstance(stopped, CandidateError | TimeoutError):
            raise stopped
        return faults
