"""A project, in the shapes that world-model-optimizer gives one."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from wmo_core import (
    Backend,
    Context,
    HarnessDoc,
    HarnessSourceTree,
    Meter,
    WmoError,
    attach_provider,
)
from wmo_core.compat.root import default_root
from wmo_harness.projects.leased import LeasedPlace
from wmo_harness.projects.place import WORKSPACE, LocalPlace, Place
from wmo_harness.projects.project import PlacedProject
from wmo_harness.projects.tools import COMMAND_SECONDS
from wmo_harness.projects.turn import Event
from wmo_harness.standalone import TokenUsage

__all__ = ["AgentProject", "AgentProjectRun", "ProjectBashResult", "SandboxUsage"]

_SIX_HOURS = 21_600
_FILES, _BYTES = 1024, 8 * 2**20
_TIMED_OUT = 124  # as the program `timeout` reports it


@dataclass(frozen=True)
class AgentProjectRun:
    answer: str
    events: tuple[Event, ...]
    worker_usage: TokenUsage


@dataclass(frozen=True)
class ProjectBashResult:
    stdout: str
    stderr: str
    exit_code: int


@dataclass(frozen=True)
class SandboxUsage:
    count: int
    seconds: float


class AgentProject:
    """Files that last from one agent's turn to the next. Commands run in a sandbox.

    `sandbox` is a folder, which is never removed, or a `Place`, which is closed if it is owned.
    """

    def __init__(
        self,
        sandbox: str | os.PathLike[str] | Place,
        *,
        workspace: str = WORKSPACE,
        owns_sandbox: bool = True,
        allow_unsandboxed: bool = False,
    ) -> None:
        self._context = Context(default_root())
        if isinstance(sandbox, str | os.PathLike):
            sandbox = LocalPlace(
                self._context,
                Path(sandbox),
                workspace=workspace,
                allow_unsandboxed=allow_unsandboxed,
            )
        elif not isinstance(sandbox, Place):
            raise TypeError("give AgentProject a folder, or use AgentProject.create()")
        self.workspace = sandbox.workspace
        self._project = PlacedProject(self._context, sandbox, allow_unsandboxed=allow_unsandboxed)
        self._releases: list[Callable[[], None]] = [sandbox.close] if owns_sandbox else []
        self._opened = time.monotonic()
        self._closed: float | None = None

    @classmethod
    def create(
        cls,
        *,
        timeout: float = _SIX_HOURS,
        template: str | None = None,
        api_key: str | None = None,
        metadata: Mapping[str, str] | None = None,
        allow_unsandboxed: bool = False,
        backend: Literal["local", "e2b"] = "local",
    ) -> Self:
        """A project in a new folder or sandbox, which `close` removes. The first four are E2B's."""
        if backend == "e2b":
            e2b = Context(default_root()).create(
                Backend,
                "e2b",
                template=template,
                api_key=api_key,
                metadata=metadata,
                timeout_seconds=max(60, round(timeout)),
                allow_internet_access=False,
            )
            return cls(LeasedPlace(e2b), allow_unsandboxed=allow_unsandboxed)
        if backend != "local":
            raise ValueError(f'unknown backend "{backend}": a project is "local", or on "e2b"')
        folder = TemporaryDirectory(prefix="wmo-project-", ignore_cleanup_errors=True)
        project = cls(folder.name, allow_unsandboxed=allow_unsandboxed)
        project._releases.append(folder.cleanup)
        return project

    def write_text(self, path: str, content: str) -> None:
        self._open.write_text(path, content)

    def read_text(self, path: str) -> str:
        return self._open.read_text(path)

    def run_bash(self, command: str, *, timeout_s: float = COMMAND_SECONDS) -> ProjectBashResult:
        """A command that fails is a result, and one that runs out of time exits with 124."""
        done = self._open.place.run(command, timeout_s)
        status = _TIMED_OUT if done.exit_status is None else done.exit_status
        return ProjectBashResult(done.stdout, done.stderr, status)

    def stage_source_tree(
        self,
        tree: HarnessSourceTree,
        dest: str,
        *,
        max_files: int = _FILES,
        max_bytes: int = _BYTES,
    ) -> None:
        files = tree.file_map()
        if len(files) > max_files or sum(len(text.encode()) for text in files.values()) > max_bytes:
            raise ValueError(f"the tree is over {max_files:,} files or {max_bytes:,} bytes")
        for path, text in files.items():
            self.write_text(f"{dest}/{path}", text)

    def snapshot_source_tree(
        self, directory: str, *, max_files: int = _FILES, max_bytes: int = _BYTES
    ) -> HarnessSourceTree:
        try:
            return HarnessSourceTree.of(self._open.snapshot(directory, max_files, max_bytes))
        except (OSError, ValueError) as error:
            raise _SnapshotError(f"cannot take {directory} as a source tree: {error}") from error

    def run(
        self,
        agent: HarnessDoc,
        provider: object,
        instruction: str,
        *,
        timeout: float = _SIX_HOURS,
        on_event: Callable[[Event], None] | None = None,
        should_cancel: Callable[[], bool] | None = None,
        writable_files: Collection[str] | None = None,
        retry_recoverable: bool = True,
    ) -> AgentProjectRun:
        """One turn on a new transcript. `provider` is a provider object, or `PROVIDER:MODEL`."""
        project = self._open
        events: list[Event] = []
        if retry_recoverable and "bash" in agent.tools():
            raise ValueError(
                "a turn with bash cannot safely be played twice. Pass retry_recoverable=False."
            )

        def record(event: Event) -> None:
            events.append(event)
            if on_event:
                on_event(event)

        model = self._context.model(attach_provider(self._context, provider), role="agent")
        try:
            with self._context.service(Meter).charging(None) as bill:
                episode = project.run(
                    agent,
                    model,
                    instruction,
                    timeout=timeout,
                    writable=writable_files,
                    on_event=record,
                    should_cancel=should_cancel or (lambda: False),
                )
        except WmoError as error:
            raise RuntimeError(f"the agent's turn failed: {error}") from error
        if episode.stop == "max_turns":
            raise RuntimeError(f"the agent's turn ended at its turn_limit, {agent.max_turns()}")
        return AgentProjectRun(episode.answer, tuple(events), TokenUsage(**bill.model_dump()))

    def usage(self) -> SandboxUsage:
        return SandboxUsage(1, (self._closed or time.monotonic()) - self._opened)

    def close(self) -> None:
        self._closed = self._closed or time.monotonic()
        while self._releases:
            self._releases.pop(0)()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _open(self) -> PlacedProject:
        """The project, unless it is closed."""
        if self._closed:
            raise RuntimeError("the project is closed")
        return self._project


class _SnapshotError(RuntimeError, ValueError):
    """Callers catch the first for a bad tree, and the second for a bad path."""
