"""Find a file of tasks that a change has begun to use. A repository often holds its traces."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from wmo_core import Task

_TASKS_IN_A_LEAK = 3
_SHORTEST_REQUEST = 12
_IMPORT = re.compile(r"^\s*(?:from|import)\s.*", re.MULTILINE)


def newly_named(
    files: Mapping[str, str], changes: Mapping[str, str | None], tasks: Sequence[Task]
) -> str | None:
    """A file that holds the tasks' requests, and that only the new text names."""
    names: set[str] = set()
    for path, text in changes.items():
        names |= _names_in(text or "") - _names_in(files.get(path, ""))
    requests = {task.instruction for task in tasks if len(task.instruction) >= _SHORTEST_REQUEST}
    for path in files:
        if PurePosixPath(path).name in names:
            text = files[path]
            held = sum(one in text or json.dumps(one)[1:-1] in text for one in requests)
            if held >= _TASKS_IN_A_LEAK:
                return path
    return None


def _names_in(source: str) -> set[str]:
    """The file names in it, and those of the modules that it imports."""
    imported = re.findall(r"\w+", " ".join(_IMPORT.findall(source)))
    return {*re.findall(r"[\w-]+(?:\.[\w-]+)+", source), *(f"{name}.py" for name in imported)}
