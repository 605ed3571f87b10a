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
    arguments = action.arguments
    try:
        if action.name == "bash":
            if len((command := _text(arguments, "command")).encode()) > _MOST_COMMAND_BYTES:
                raise ValueError("the command is too long. Split it")
            return _told(place.run(command, min(seconds, COMMAND_SECONDS)))
        path = relative(_text(arguments, "path"), place.workspace)
        if action.name == "read_file":
            return Observation(content=_page(_contents(place, path), arguments.get("offset") or 0))
        if writable is not None and path not in writable:
            raise ValueError(f"files you may write: {', '.join(sorted(writable)) or 'none'}")
        place.write(path, _text(arguments, "content").encode())
        return Observation(content=f"Wrote {path}.")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        return Observation(content=f"{action.name} failed: {reason}.", is_error=True)


def _text(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise ValueError(f'"{name}" must be a string')
    return value


def _contents(place: Place, path: str) -> str:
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
    more = f"\n[{len(text) - end} more characters: read on with offset {end}]"
    return (text[start:end] + more * (end < len(text))) or "[empty]"


def _told(done: Finished) -> Observation:
    status = done.exit_status
    ending = "[stopped: it ran out of time]" if status is None else f"[exit {status}]"
    parts = [done.stdout, done.stderr and f"[stderr]\n{done.stderr}", ending * (status != 0)]
    return Observation(content="\n".join(filter(None, parts)) or ending, is_error=status != 0)
