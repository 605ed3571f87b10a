"""Projects in which an agent can also run a repository's code, and use its proposer's tools."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from wmo_core.compat.harness_doc import HarnessDoc
from wmo_core.data.chat import Json, ToolSpec
from wmo_core.data.tasks import Episode
from wmo_core.protocols.models import Model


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
