"""The user's repository, as their own git sees it."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wmo_core import UsageError


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around_here(cls) -> "Repository":
        try:
            return cls(Path(cls(Path()).git("rev-parse", "--show-toplevel")).resolve())
        except UsageError as error:
            if "not a git repository" not in str(error):
                raise
            raise UsageError(
                f"{Path.cwd()} is not in a git repository, and candidates are commits.\n"
                "Run: git init && git add -A && git commit -m baseline"
            ) from error

    def git(self, *words: str, env: Mapping[str, str] | None = None) -> str:
        # Without optional locks, even `git status` leaves the index as it is.
        env = {**os.environ, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
        try:
            done = subprocess.run(["git", "-C", self.root, *words], capture_output=True, env=env)
        except FileNotFoundError as error:
            raise UsageError("git is not on the path. Install it, and run this again.") from error
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise UsageError(f"git says: {complaint.removeprefix('fatal: ')}.")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def uncommitted(self) -> list[str]:
        """The files that differ from HEAD, and the new ones that git does not ignore."""
        status = self.git("status", "--porcelain", "-zuall", "--no-renames", "--ignore-submodules")
        return list(dict.fromkeys(line[3:] for line in status.split("\0")[:-1]))

    def worktrees(self) -> list[Path]:
        """The main working tree, and each linked one."""
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        named = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
        return [Path(path).resolve() for path in named]

    def tracked(self) -> list[str]:
        return self.git("ls-files", "-z").split("\0")[:-1]

    def ignored(self) -> list[str]:
        """What git is told to ignore. A whole folder is listed once."""
        listing = self.git("ls-files", "-zoi", "--exclude-standard", "--directory")
        return [path.rstrip("/") for path in listing.split("\0")[:-1]]

    def untracked(self) -> list[str]:
        """What a checkout lacks, ignored or not. A whole folder is listed once."""
        listing = self.git("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in listing.split("\0")[:-1]]


def some(names: list[str], most: int = 5) -> str:
    """A list that fits in a sentence."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
