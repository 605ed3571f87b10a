"""The `pool` backend: the user's own clones, which keep their untracked files."""

import fcntl
import os
import re
import shlex
import time
from itertools import permutations
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pydantic import BaseModel

from wmo_core import Candidate, Context, InfrastructureError, UsageError, Variables
from wmo_store.candidates.git import Commit, GitError, users_git
from wmo_store.candidates.store import GitCandidates
from wmo_store.candidates.worktree import LocalLease

_QUIET = ("-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", "-c", "maintenance.auto=false")


class PoolBackend:
    local = True

    class Options(BaseModel):
        workspaces: list[str] = []

    def __init__(self, context: Context) -> None:
        self._store = GitCandidates(context)
        self._variables = context.service(Variables)
        names = context.arg.split(",") if context.arg else context.options.workspaces
        self._slots = [Path(name.strip()).expanduser().resolve() for name in names if name.strip()]
        self._fits: set[Path | None] = set()
        if not self._slots:
            raise UsageError("the pool has no clones. Write pool:DIR,DIR.")
        for one, other in permutations(self._slots, 2):
            if one.is_relative_to(other):
                raise UsageError(f"the pool's {one} is, or is inside, its {other}. Name each once.")

    def check(self) -> None:
        self._check_clones(_top(Path.cwd()))
        for slot in self._slots:
            if lock := _try_lock(slot):
                with lock:
                    _refuse_dirty(slot)

    def lease(self, candidate: Candidate) -> LocalLease:
        self._check_clones(candidate.repository and _top(candidate.repository))
        commit = self._store.stored(candidate).commit
        while True:
            for slot in self._slots:
                if lock := _try_lock(slot):
                    with lock:
                        return self._check_out(commit, slot, lock)
            time.sleep(0.05)

    def _check_clones(self, repository: Path | None) -> None:
        if repository in self._fits:
            return
        for slot in self._slots:
            if _top(slot) != slot:
                raise UsageError(f"the pool's {slot} is not a git clone. Make it with git clone.")
            if slot == repository:
                raise UsageError(f"the pool's {slot} is the repository itself. Name a clone of it.")
            if repository and _unrelated(slot, repository):
                raise UsageError(f"the pool's {slot} is not a clone of {repository}. Leave it out.")
        self._fits.add(repository)

    def _check_out(self, commit: Commit, slot: Path, lock: BinaryIO) -> LocalLease:
        _refuse_dirty(slot)
        alone = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        _git(slot, "-c", "protocol.version=2", "fetch", *alone, str(commit.git_dir), commit.name)
        differing = _git(slot, "diff-tree", "-r", "-z", "--name-only", "HEAD", commit.name).split(
            "\0"
        )
        untracked = _git(slot, "ls-files", "-z", "--others", "--directory").split("\0")[:-1]
        forget = _forget_bytecode(slot, differing)
        undo = _undo(slot, commit.name, untracked) + forget
        lease = LocalLease(self._variables.inherited(), slot, undo, [lock.fileno()])
        try:
            _git(slot, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit.name)
            Path(lease.scratch).with_name("checked-out").touch()
            if forget:
                lease.run("/bin/sh", env={}, stdin=forget)
        except BaseException as error:
            lease.release()
            if isinstance(error, GitError):
                cause = f"cannot check the candidate out in {slot}: {error.complaint}"
                raise InfrastructureError(cause, retry=False) from error
            raise
        return lease


def _undo(slot: Path, commit: str, untracked: list[str]) -> str:
    """Go back to the user's branch. Of untracked files, only new ones that git would add go."""
    head = _git(slot, "branch", "--show-current").strip() or _git(slot, "rev-parse", "HEAD").strip()
    git = shlex.join(["git", "-C", str(slot), *_QUIET])
    kept = ["--exclude=/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in untracked]
    return f"""
        [ -e "${{0%/*}}/checked-out" ] || [ "$({git} rev-parse HEAD)" = {commit} ] || exit
        {git} update-ref --no-deref HEAD {commit} && {git} read-tree --reset {commit} &&
        {git} checkout --quiet --force {shlex.quote(head)} -- &&
        {git} clean --quiet --force -d {shlex.join(kept)}
    """


def _forget_bytecode(slot: Path, paths: list[str]) -> str:
    """Python takes two sources of one size, written in one second, to be the same."""
    sources = (PurePosixPath(path) for path in paths if path.endswith(".py"))
    stems = (shlex.quote(str(slot / path.parent / "__pycache__" / path.stem)) for path in sources)
    return "".join(f"rm -f -- {stem}.*.pyc\n" for stem in stems)


def _try_lock(slot: Path) -> BinaryIO | None:
    dot_git = slot / ".git"  # a file, if the slot is a linked worktree
    file = (dot_git / "wmo-pool").open("ab") if dot_git.is_dir() else dot_git.open("rb")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _refuse_dirty(slot: Path) -> None:
    status = _git(slot, "status", "--porcelain", "-z", "-uno", "--ignore-submodules")
    if first := status.partition("\0")[0][3:]:
        raise UsageError(
            f"the pool's {slot} has uncommitted changes, to {first}. Commit or stash them."
        )


def _unrelated(slot: Path, repository: Path) -> bool:
    """Whether they share no first commit. A shallow clone does not know its own."""
    if any(
        "true" in _git(one, "rev-parse", "--is-shallow-repository") for one in (slot, repository)
    ):
        return False
    ours, theirs = (
        set(_git(one, "rev-list", "--max-parents=0", "--all").split()) for one in (slot, repository)
    )
    return not ours & theirs


def _top(folder: Path) -> Path | None:
    try:
        return Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except GitError:
        return None


def _git(folder: Path, *words: str) -> str:
    return os.fsdecode(users_git(folder, *_QUIET, *words))
