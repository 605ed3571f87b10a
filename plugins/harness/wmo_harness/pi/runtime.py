"""The runtime `pi-node`: pi runs the loop in a sandbox, and this process makes its calls."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, PositiveFloat, PositiveInt

from wmo_core import (
    Confinement,
    Context,
    Env,
    Episode,
    Harness,
    Model,
    Mount,
    Sandbox,
    Task,
    ToolSpec,
    UsageError,
)
from wmo_harness.hosted_loop import serve
from wmo_harness.kit import Kit
from wmo_harness.pi.install import find_node, pi_folder

_RUNNER = Path(__file__).with_name("runner.mjs")


class PiRuntime:
    class Options(BaseModel):
        timeout: PositiveFloat | None = None
        memory_mb: PositiveInt = 2048
        allow_unsandboxed: bool = False

    def __init__(self, context: Context) -> None:
        folder = pi_folder()
        if not folder.is_dir():
            raise UsageError("the runtime pi-node needs pi. Run: wmo pi install")
        node = find_node()
        needed = [folder, _RUNNER, node, node.parent.parent / "lib"]
        self._context = context
        self._options: PiRuntime.Options = context.options
        self._command = [str(node), "--no-warnings", str(_RUNNER), str(folder / "node_modules")]
        self._confinement = Confinement(
            mounts=[Mount(path) for path in needed if path.exists()],
            memory_mb=self._options.memory_mb,
            output_bytes=16 * 2**20,
            allow_unsandboxed=self._options.allow_unsandboxed,
        )

    def run(
        self, harness: Harness, task: Task, env: Env, *, tools: Sequence[ToolSpec], model: Model
    ) -> Episode:
        with self._context.service(Sandbox).start(self._command, self._confinement) as process:
            return serve(process, Kit(harness, task, env, tools, model), self._options.timeout)
