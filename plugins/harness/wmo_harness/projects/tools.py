"""What `bash`, `read_file` and `write_file` do in a project."""

from collections.abc import Collection

from wmo_core import STANDARD_TOOLS, Action, Finished, Json, Observation, ToolSpec
from wmo_harness.projects.place import Place, relative

COMMAND_SECONDS = 60.0
PAGE_CHARACTERS = 16_000
_MOST_BYTES = 8 * 2**20
_MOST_COMMAND_BYTES = 120_000  # Linux refuses an argument of 128 KiB

TOOLS = {
    "bash": STANDARD_TOOLS["bash"],
    "write_file": STANDARD_TOOLS["write_file"],
    "read_file": ToolSpec(
        name="read_file",
        description="See the text of a file from the character `offset` on, or a folder's names.",
        parameters={
            "type": "object",
            "properties": {"path": {"type": "string"}, "offset": {"type": "integer"}},
            "required": ["path"],
        },
    ),
}


def answer(
    action: Action, place: Place, writable: Collection[str] | None, seconds: float
) -> Observation:
    """A mistake of the agent's becomes an error for it to read, which names no path of the host."""
    try:
        if action.name == "bash":
            return _bash(action.arguments, place, min(seconds, COMMAND_SECONDS))
        if action.name == "read_file":
            return _read_file(action.arguments, place)
        return _write_file(action.arguments, place, writable)
    except OSError as error:
        reason = error.strerror or str(error)
    except ValueError as error:
        reason = str(error)
    return Observation(content=f"{action.name} failed: {reason}.", is_error=True)


def _bash(arguments: Json, place: Place, seconds: float) -> Observation:
    command = _text(arguments, "command")
    if len(command.encode()) > _MOST_COMMAND_BYTES:
        raise ValueError("the command is too long. Split it")
    done = place.run(command, seconds)
    return Observation(content=_output_of(done), is_error=done.exit_status != 0)


def _read_file(arguments: Json, place: Place) -> Observation:
    path = relative(_text(arguments, "path"), place.workspace)
    return Observation(content=_page(_contents(place, path), arguments.get("offset") or 0))


def _write_file(arguments: Json, place: Place, writable: Collection[str] | None) -> Observation:
    path = relative(_text(arguments, "path"), place.workspace)
    if writable is not None and path not in writable:
        raise ValueError(f"files you may write: {', '.join(sorted(writable)) or 'none'}")
    place.write(path, _text(arguments, "content").encode())
    return Observation(content=f"Wrote {path}.")


def _text(arguments: Json, name: str) -> str:
    value = arguments.get(name)
    if not isinstance(value, str):
        raise ValueError(f'"{name}" must be a string')
    return value


def _contents(place: Place, path: str) -> str:
    """The text of a file, or the names in a folder."""
    try:
        data = place.read(path, _MOST_BYTES + 1)
    except IsADirectoryError:
        return "\n".join(place.entries(path)).encode(errors="replace").decode()
    if len(data) > _MOST_BYTES or b"\0" in data:
        raise ValueError("the file is not text of at most 8 MiB")
    return data.decode(errors="replace")


def _page(text: str, offset: object) -> str:
    if not str(offset).isdecimal():
        raise ValueError('"offset" must be a whole number')
    start = int(str(offset))
    end = start + PAGE_CHARACTERS
    page = text[start:end]
    if end < len(text):
        page += f"\n[{len(text) - end} more characters: read on with offset {end}]"
    return page or "[empty]"


def _output_of(done: Finished) -> str:
    """What a command printed, and how it ended if it failed or printed nothing."""
    parts = []
    if done.stdout:
        parts.append(done.stdout)
    if done.stderr:
        parts.append(f"[stderr]\n{done.stderr}")
    if done.exit_status is None:
        parts.append("[stopped: it ran out of time]")
    elif done.exit_status != 0 or not parts:
        parts.append(f"[exit {done.exit_status}]")
    return "\n".join(parts)
