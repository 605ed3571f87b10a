"""Where wmo keeps its data if nobody says. All the worktrees of a repository share one root."""

import os
from pathlib import Path

_NAME = ".wmo"
_NO_DATA = {".gitignore", "project.md"}  # git may have put these into every worktree


def default_root() -> Path:
    """`WMO_ROOT`, or else `.wmo`. In a linked worktree whose own is empty, the main worktree's."""
    if given := os.environ.get("WMO_ROOT"):
        return Path(given)
    own = Path(_NAME)
    try:
        if own.is_dir() and any(path.name not in _NO_DATA for path in own.iterdir()):
            return own
        shared = _here_in_the_main_worktree()
    except OSError:
        return own
    return shared / _NAME if shared else own


def _here_in_the_main_worktree() -> Path | None:
    """The working folder's twin, if it is in a linked worktree. A bare repository stands in.

    This reads the files of gitrepository-layout(5), since every command would wait for git.
    """
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    if top is None or (top / ".git").is_dir():
        return None
    own = top / _line_of(top / ".git").removeprefix("gitdir: ")
    if not (own / "commondir").is_file():  # a submodule
        return None
    common = (own / _line_of(own / "commondir")).resolve()
    main = common.parent if common.name == ".git" else common / "wmo"
    return main / here.relative_to(top)


def _line_of(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).rstrip("\r\n")
