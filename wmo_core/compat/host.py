"""The retired service `Host`, which third-party runtimes may still use or replace."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from wmo_core.data.chat import ToolSpec
from wmo_core.data.harness import Harness
from wmo_core.data.tasks import Episode, Task
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model
from wmo_core.protocols.sandboxes import Process
from wmo_core.protocols.worlds import Env


@provided_by("harness")
class Host(Protocol):
    """What makes model and tool calls for a loop that runs somewhere else."""

    def serve(
        self,
        process: Process,
        harness: Harness,
        task: Task,
        env: Env,
        *,
        tools: Sequence[ToolSpec],
        model: Model,
        timeout: float | None,
    ) -> Episode:
        """Answer a process until it ends the episode. `timeout` bounds its own time."""

    def bind(self, harness: Harness, provider: Any, options: Mapping[str, Any]) -> Any:
        """What `HarnessDoc.runtime` returns."""
