"""Read a tasks file."""

import errno
import os
from pathlib import Path

from wmo_core import Context, Tasks, UsageError
from wmo_core import Task as TaskSpec
from wmo_core.compat.root import default_root

__all__ = ["TaskSpec", "load_tasks"]


def load_tasks(path: str | Path) -> list[TaskSpec]:
    """The tasks in a JSONL file. A bad line, a repeated id or an empty file is a `ValueError`."""
    if not Path(path).exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    tasks = Context(default_root()).service(Tasks)
    try:
        return tasks.load(Path(path))
    except UsageError as error:
        raise ValueError(str(error)) from error
