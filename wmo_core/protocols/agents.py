"""Play the user's own agent, with wmo's model and tools in place of the real ones."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wmo_core.data.agents import AgentSurvey, OwnAgent
from wmo_core.data.chat import Bill, ChatReply, ChatRequest, Json, ToolSpec
from wmo_core.data.runs import Candidate, Subject
from wmo_core.data.search_options import AgentOptions, TaskOptions
from wmo_core.data.tasks import Episode, Task
from wmo_core.data.traces import Action, Observation
from wmo_core.protocols import provided_by


class Framework(Protocol):
    """Where the code is that takes over one framework's tools.

    `adapter`, a file or a package, is run in the user's Python once `module` is imported there.
    """

    @property
    def module(self) -> str: ...

    @property
    def adapter(self) -> Path: ...


@dataclass(frozen=True)
class Seams:
    """What one episode gives an agent. All of it is for the episode's own thread.

    `ask` takes the `PROVIDER:MODEL` that the agent chose. `check` raises once the episode is out
    of time, or no longer wanted.
    """

    world: str
    tools: Sequence[ToolSpec]
    step: Callable[[Action], Observation]
    ask: Callable[[str, ChatRequest], ChatReply]
    check: Callable[[], None]
    bill: Bill


class StartAgain(Exception):
    """An episode may have seen another, so it must be played afresh."""


@provided_by("agent")
class Agents(Protocol):
    """It keeps a process for each candidate. A candidate's own faults raise `CandidateError`."""

    def in_working_tree(
        self, entry: str, options: AgentOptions, withheld: Sequence[Path]
    ) -> tuple[OwnAgent, Candidate]:
        """The agent that `entry` names, and its project's files as they are now."""

    def survey(
        self,
        agent: OwnAgent,
        candidate: Candidate,
        tasks: Sequence[Task],
        tools: Sequence[ToolSpec],
    ) -> AgentSurvey:
        """Start it, and raise `UsageError` unless it can be played. This calls no model."""

    def pass_gates(self, agent: OwnAgent, candidate: Candidate) -> None: ...

    def episode(
        self, agent: OwnAgent, candidate: Candidate, task: Task, seams: Seams
    ) -> AbstractContextManager[Callable[[Task], Episode]]:
        """A function that plays each turn of the task, as a `Runtime` does.

        The end of the block may raise `StartAgain`, once at most.
        """

    def close(self) -> None:
        """End every process. It may be used again afterwards."""


@provided_by("harness")
class Playing(Protocol):
    def subject(self, options: TaskOptions) -> Subject:
        """Tasks, and the benchmark that plays them in their world. It has no baseline yet."""


@provided_by("repo")
class Repositories(Protocol):
    def subject(self, options: Json) -> Subject:
        """HEAD of the repository around here, with its targets and what is protected.

        `options` beat those of the benchmark `command` in the settings.
        """
