"""Where harnesses come from, and what plays them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from wmo_core.data.chat import ToolSpec
from wmo_core.data.harness import Harness
from wmo_core.data.tasks import Episode, Task
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model
from wmo_core.protocols.worlds import Env, World

__all__ = ["Harnesses", "Runtime"]


class Runtime(Protocol):
    def run(
        self, harness: Harness, task: Task, env: Env, *, tools: Sequence[ToolSpec], model: Model
    ) -> Episode:
        """Play the task in an environment that is already reset. Let the model's errors pass."""


@provided_by("harness")
class Harnesses(Protocol):
    def files(self, agent: str, world: World) -> Mapping[str, str]:
        """The checked files of a folder, a saved name, or `default`: the world's own agent."""

    def check(self, files: Mapping[str, str]) -> None:
        """Raise `CandidateError`, with the reason, unless these files are a harness."""

    def save(self, name: str, files: Mapping[str, str]) -> str:
        """Save a new version as the champion of this name, and return its `NAME@vN`."""
