"""A project: files that last, and turns of any agent over them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from wmo_core import (
    Context,
    Episode,
    Harness,
    HarnessDoc,
    Json,
    Model,
    Runtime,
    Task,
    ToolSpec,
    describe,
)
from wmo_harness.kit import RUNTIME_TOOLS
from wmo_harness.projects.place import FOLDER_MARK, OTHER_MARK, Place, relative
from wmo_harness.projects.tools import TOOLS
from wmo_harness.projects.turn import Event, Turn

_IDLE_REASONS = {"done": "completed", "max_turns": "turn_limit"}


class PlacedProject:
    """A `Project` whose files and commands are in a `Place`."""

    def __init__(self, context: Context, place: Place, *, allow_unsandboxed: bool = False) -> None:
        self.place = place
        self._context, self._allow_unsandboxed = context, allow_unsandboxed

    def read_text(self, path: str) -> str:
        return self.place.read(relative(path)).decode()

    def write_text(self, path: str, content: str) -> None:
        self.place.write(relative(path), content.encode())

    def snapshot(self, folder: str, max_files: int, max_bytes: int) -> dict[str, str]:
        """Every file under a folder, or a `ValueError`: never some of them."""
        folder = relative(folder)
        files: dict[str, str] = {}
        bytes_left = max_bytes
        for path in self._walk(folder, ""):
            data = self.place.read(relative(f"{folder}/{path}"), bytes_left + 1)
            bytes_left -= len(data)
            if bytes_left < 0 or len(files) == max_files:
                raise ValueError(f"{folder} is over {max_files:,} files or {max_bytes:,} bytes")
            try:
                files[path] = data.decode()
            except UnicodeDecodeError as error:
                raise ValueError(f'"{path}" is not UTF-8 text') from error
        return files

    def run(
        self,
        agent: HarnessDoc,
        model: Model,
        instruction: str,
        *,
        timeout: float,
        writable: Collection[str] | None = None,
        own_tools: Sequence[tuple[ToolSpec, Callable[[Json], str]]] = (),
        on_event: Callable[[Event], None] = lambda event: None,
        should_cancel: Callable[[], bool] = lambda: False,
    ) -> Episode:
        """Play one turn on a new transcript. `write_file` may change only `writable`, if given."""
        if unknown := sorted(set(agent.tools()) - {*TOOLS, *RUNTIME_TOOLS}):
            raise ValueError(f"a project has no tool {', '.join(unknown)}")
        answers = {tool.name: answer for tool, answer in own_tools}
        harness = _with_tools(agent.harness(), list(answers))
        if writable is not None:
            writable = {relative(path) for path in writable}
        kind = self._context.registry.find("runtime", harness.config.runtime_kind).name
        runtime = self._context.create(Runtime, kind, allow_unsandboxed=self._allow_unsandboxed)
        offered = [TOOLS[name] for name in agent.tools() if name in TOOLS]
        offered += [tool for tool, _ in own_tools]
        turn = Turn(self.place, model, timeout, writable, on_event, should_cancel, answers)
        turn.emit("user_message", text=instruction)
        turn.emit("state", status="running")
        try:
            task = Task(task_id=agent.name, instruction=instruction)
            episode = runtime.run(harness, task, turn, tools=offered, model=turn)
        except Exception as error:
            turn.emit("error", message=describe(error))
            raise
        if _ended_with_submit(episode):
            turn.emit("submit", answer=episode.answer)
        turn.emit("state", status="idle", reason=_IDLE_REASONS[episode.stop])
        return episode

    def _walk(self, folder: str, prefix: str) -> Iterator[str]:
        """The paths, relative to `folder`, of the files under its subfolder `prefix`."""
        for name in self.place.entries(relative(f"{folder}/{prefix}")):
            path = prefix + name
            if name.endswith(OTHER_MARK):
                raise ValueError(f'"{path[:-1]}" is a link, or not a regular file')
            if name.endswith(FOLDER_MARK):
                yield from self._walk(folder, path)
            else:
                yield path


def _with_tools(harness: Harness, names: Sequence[str]) -> Harness:
    """A harness that lists no tool gets all that are offered, and so these too."""
    if not names or not harness.config.tools:
        return harness
    config = harness.config.model_copy(update={"tools": [*harness.config.tools, *names]})
    return replace(harness, config=config)


def _ended_with_submit(episode: Episode) -> bool:
    """No other tool's result is the last message of an episode that is done."""
    return episode.stop == "done" and bool(episode.messages) and episode.messages[-1].role == "tool"
