"""A folder in which an agent works, and which it cannot leave."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from wmo_core.compat.harness_doc import HarnessDoc
from wmo_core.data.chat import Json, ToolSpec
from wmo_core.data.tasks import Episode
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model


class Project(Protocol):
    """Paths are relative. One that leaves the project, by a link too, is a `ValueError`."""

    def read_text(self, path: str) -> str: ...

    def write_text(self, path: str, content: str) -> None: ...

    def run(
        self,
        agent: HarnessDoc,
        model: Model,
        instruction: str,
        *,
        timeout: float,
        writable: Collection[str] | None = None,
    ) -> Episode:
        """One turn, on a new transcript. `write_file` may write only `writable`, if that is given.

        The model's errors pass, and running out of time is a `TimeoutError`.
        """


@provided_by("harness")
class Projects(Protocol):
    def open(
        self, folder: Path, *, shown: Mapping[str, Path], allow_unsandboxed: bool = False
    ) -> Project:
        """The project in a folder. Each of `shown` appears at its top, read-only, by that name."""

    def agent(self, name: str, prompt: str, tools: Collection[str], runtime: str) -> HarnessDoc:
        """An agent with room for long work: 60 turns, and 16,384 tokens a reply."""

    def guide(self, subject: str) -> str:
        """What an agent must know to edit this kind of subject, and to read its evidence."""


class _ProjectWithTools(Protocol):
    def run(
        self,
        agent: HarnessDoc,
        model: Model,
        instruction: str,
        *,
        timeout: float,
        own_tools: Sequence[tuple[ToolSpec, Callable[[Json], str]]] = (),
    ) -> Episode:
        """The agent also gets `own_tools`, each with a function from arguments to its result."""


class ProjectsWithTools(Protocol):
    """A `Projects` service that takes these further arguments, if `takes_tools` is True."""

    takes_tools: bool

    def open(
        self,
        folder: Path,
        *,
        shown: Mapping[str, Path],
        allow_unsandboxed: bool = False,
        stand_ins: Mapping[str, Path] | None = None,
    ) -> _ProjectWithTools:
        """Each of `shown` may be at any path of the project.

        `stand_ins` maps a folder that holds a copy of a repository to the original. Commands see
        the copy there too, so a virtual environment that is shown in it runs the copy's code.
        """
