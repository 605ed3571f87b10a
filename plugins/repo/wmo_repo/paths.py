"""Paths inside a repository. They use `/`, and the root folder is the empty string."""

import posixpath
import re


def from_root(folder: str, path: str) -> str:
    """A path that starts at `folder`, as one that starts at the root."""
    return posixpath.normpath(posixpath.join(folder, path))


def parent_folders(path: str) -> list[str]:
    """The folders that a path lies in, the outermost first: `a/b/c` lies in `a` and `a/b`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]
