"""A project: files that last, and turns of any agent over them."""

from collections.abc import Callable, Collection, Iterator

from wmo_core import Context, Episode, HarnessDoc, Model, Runtime, Task, describe
from wmo_harness.projects.place import Place, relative
from wmo_harness.projects.tools import TOOLS
from wmo_harness.projects.turn import Event, Turn


class PlacedProject:
    def __init__(self, context: Context, place: Place, *, allow_unsandboxed: bool = False) -> None:
        self.place = place
        self._context, self._allow_unsandboxed = context, allow_unsandboxed

    def read_text(self, path: str) -> str:
        return self.place.read(relative(path)).decode()

    def write_text(self, path: str, content: str) -> None:
        self.place.write(relative(path), content.encode())

    def snapshot(self, folder: str, max_files: int, max_bytes: int) -> dict[str, str]:
        """Every file under a folder, or a `ValueError`: never some of them."""
        folder, files, room = relative(folder), dict[str, str](), max_bytes
        for path in self._walk(folder, ""):
            room -= len(data := self.place.read(relative(f"{folder}/{path}"), room + 1))
            if room < 0 or len(files) == max_files:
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
        on_event: Callable[[Event], None] = lambda event: None,
        should_cancel: Callable[[], bool] = lambda: False,
    ) -> Episode:
        if foreign := sorted(set(agent.tools()) - {*TOOLS, "submit", "read_skill"}):
            raise ValueError(f"a project has no tool {', '.join(foreign)}")
        harness, granted = agent.harness(), writable and {relative(path) for path in writable}
        kind = self._context.registry.find("runtime", harness.config.runtime_kind).name
        runtime = self._context.create(Runtime, kind, allow_unsandboxed=self._allow_unsandboxed)
        offered = [TOOLS[name] for name in agent.tools() if name in TOOLS]
        turn = Turn(self.place, model, timeout, granted, on_event, should_cancel)
        turn.tell("user_message", text=instruction)
        turn.tell("state", status="running")
        try:
            task = Task(task_id=agent.name, instruction=instruction)
            episode = runtime.run(harness, task, turn, tools=offered, model=turn)
        except Exception as error:
            turn.tell("error", message=describe(error))
            raise
        if episode.stop == "done" and episode.messages and episode.messages[-1].role == "tool":
            turn.tell("submit", answer=episode.answer)
        turn.tell("state", status="idle", reason=_REASONS[episode.stop])
        return episode

    def _walk(self, folder: str, inner: str) -> Iterator[str]:
        for name in self.place.entries(relative(f"{folder}/{inner}")):
            if name.endswith("@"):
                raise ValueError(f'"{inner}{name[:-1]}" is a link, or not a regular file')
            yield from self._walk(folder, inner + name) if name.endswith("/") else [inner + name]


_REASONS = {"done": "completed", "max_turns": "turn_limit"}
