"""Where harnesses come from, and what plays them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from wmo_core.data.chat import ToolSpec
from wmo_core.data.harness import Harness
from wmo_core.data.tasks import Episode, Task
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model
from wmo_core.protocols.worlds import Env, World


class Runtime(Protocol):
    """It is built with the options `timeout` and `allow_unsandboxed`, if it declares them."""

    def run(
        self, harness: Harness, task: Task, env: Env, *, tools: Sequence[ToolSpec], model: Model
    ) -> Episode:
        """Play the task in an environment that is already reset. Let the model's errors pass.

        `tools` are all that the environment offers; `tools_of` picks the harness's from them.
        """


@provided_by("harness")
class Harnesses(Protocol):
    def files(self, agent: str, world: World | None) -> Mapping[str, str]:
        """The checked files of a folder, a saved `NAME[@REF]`, or `default`: the world's agent."""

    def saved_name(self, agent: str) -> str | None:
        """The name in the store that `agent` refers to, if it refers to one."""

    def check(self, files: Mapping[str, str]) -> None:
        """Raise `CandidateError`, with the reason, unless these files are a harness."""

    def save(self, name: str, files: Mapping[str, str]) -> str:
        """Save a new version as the champion of this name, and return its `NAME@vN`."""
