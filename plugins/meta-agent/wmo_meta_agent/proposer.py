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
        self._context, self._projects = context, context.service(Projects)
        self._options: MetaAgentProposer.Options = context.options
        self._agent, self._model = _agent(context, "meta", self._options.runtime), context.model()

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        if evidence.flawless:
            return
        folder = evidence.memory / "project-v1"
        iteration = f"iteration-{len(list(folder.glob('context/*'))) + 1:04}"
        paths = [f"proposals/{iteration}/proposal-{n + 1:02}.json" for n in range(evidence.wanted)]
        with TemporaryDirectory(prefix="wmo-parent-") as source:
            surfaces = self._lay_out(parent, evidence, Path(source))
            project = self._projects.open(
                folder,
                shown={"evidence": evidence.folder, "parent": Path(source)},
                allow_unsandboxed=self._options.allow_unsandboxed,
            )
            guide = self._projects.guide(evidence.subject)
            asked = request.request(evidence, guide, surfaces.form, surfaces.surfaces(), paths)
            asked = asked.encode(errors="replace").decode()
            project.write_text(f"context/{iteration}/REQUEST.md", asked)
            round = _Round(project, surfaces, evidence)
            if faults := (yield from self._turn(round, asked, paths)):
                faults = yield from self._turn(round, request.repair(asked, faults), list(faults))
        for path, fault in faults.items():
            yield CandidateError(f"{Path(path).name} is invalid after its repair turn: {fault}")

    def _lay_out(
        self, parent: Candidate, evidence: Evidence, source: Path
    ) -> HarnessParent | FilesParent:
        """The evidence's copy of the parent is cut short, and an exact edit needs the whole."""
        if evidence.subject != "harness":
            self._context.service(Candidates).export(parent, source)
            return FilesParent(parent, evidence)
        harness = HarnessParent(parent)
        for path, text in harness.files.items():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_bytes(text.encode())
        return harness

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
            if isinstance(draft := round.draft(path), Proposal):
                yield draft
            else:
                faults[path] = (
                    f"{draft} (the turn ended: {describe(stopped)})" if stopped else draft
                )
        if stopped and not isinstance(stopped, CandidateError | TimeoutError):
            raise stopped
        return faults
