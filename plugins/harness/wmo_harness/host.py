"""The service `Host`, by which other plugins host a loop, and `HarnessDoc.runtime` gets one."""

from collections.abc import Mapping, Sequence
from typing import Any

from wmo_core import Context, Env, Episode, Harness, Model, Process, Task, ToolSpec
from wmo_harness.hosted_loop import serve
from wmo_harness.kit import Kit
from wmo_harness.standalone import Standalone, StandaloneOptions


class KitHost:
    def __init__(self, context: Context) -> None:
        self._context = context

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
        return serve(process, Kit(harness, task, env, tools, model), timeout)

    def bind(self, harness: Harness, provider: object, options: Mapping[str, Any]) -> Standalone:
        return Standalone(self._context, harness, provider, StandaloneOptions(**options))
