"""Run the user's commands in one leased checkout, and notice if the measuring files change."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmo_core import CandidateError, Finished, InfrastructureError, Lease
from wmo_repo.options import Options
from wmo_repo.paths import from_root
from wmo_repo.shell import fill

_MAX_MISSING = 20
_HOUSEKEEPING_TIMEOUT = 600
_HASH = "exec git hash-object --no-filters --stdin-paths"


class CommandError(CandidateError):
    """A command failed. `output` is what it printed."""

    def __init__(self, cause: str, done: Finished) -> None:
        super().__init__(cause)
        self.output = "\n".join(text for text in (done.stdout.strip(), done.stderr.strip()) if text)


class Checkout:
    """A leased checkout of one candidate, in which the user's commands run.

    `rewritten` holds each watched file that differed after one of those commands.
    """

    def __init__(
        self, lease: Lease, options: Options, loaded: Mapping[str, str], repository: Path | None
    ) -> None:
        self.lease = lease
        self._options = options
        self._loaded = loaded
        self._repository = str(repository or "")
        self._watched: dict[str, str] = {}
        self.rewritten: set[str] = set()

    def prepare(self, watched: Sequence[str]) -> None:
        """Note the hashes of the files to watch, make the links, and run the set-up commands."""
        self._watched = self._hashes(watched)
        for path in self._options.link:
            self._link(from_root(self._options.folder, path))
        for command in self._options.setup:
            self.run(f"the set-up command `{command}`", command)

    def run_gates(self, gates: Sequence[str]) -> None:
        for command in gates:
            self.run(f"the gate `{command}`", command)

    def run(self, what: str, command: str, env: Mapping[str, str] | None = None) -> Finished:
        """Run one of the user's commands, which must succeed."""
        folder, timeout = self._options.folder, self._options.timeout
        first_target = self._options.targets[0] if self._options.targets else "."
        paths = {
            "target": from_root(self.lease.folder, from_root(folder, first_target)),
            "worktree": self.lease.folder,
            "repository": self._repository,
        }
        line = fill(command, paths)
        if folder:
            line = f"cd {shlex.quote(f'./{folder}')} || exit\n{line}"
        done = self.lease.run(line, env={**self._loaded, **(env or {})}, timeout=timeout)
        if done.exit_status is None:
            raise CommandError(f"{what} timed out after {timeout:g} seconds (--timeout)", done)
        if done.exit_status:
            raise CommandError(f"{what} exited with status {done.exit_status}", done)
        now = self._hashes(list(self._watched))
        self.rewritten |= {path for path in self._watched if now.get(path) != self._watched[path]}
        return done

    def _link(self, path: str) -> None:
        """Link a path to the same one in the user's repository, unless the checkout has it."""
        source = shlex.quote(f"{self._repository}/{path}")
        place = shlex.quote(f"./{path}")
        self.run_preparation(
            f'[ -e {place} ] || {{ mkdir -p "$(dirname {place})"; ln -s {source} {place}; }}'
        )

    def _hashes(self, paths: Sequence[str]) -> dict[str, str]:
        """A hash of each file that is there. Git stops at a missing one, so go on after it."""
        hashes: dict[str, str] = {}
        for _ in range(_MAX_MISSING):
            if not paths:
                break
            listed = "".join(f"{_quote_for_git(path)}\n" for path in paths)
            done = self.lease.run(_HASH, env={}, stdin=listed, timeout=_HOUSEKEEPING_TIMEOUT)
            found = done.stdout.split()
            hashes.update(zip(paths, found, strict=False))
            paths = paths[len(found) + 1 :]
        return hashes

    def run_preparation(self, command: str) -> None:
        done = self.lease.run(command, env={}, timeout=_HOUSEKEEPING_TIMEOUT)
        if done.exit_status != 0:
            raise InfrastructureError(f"cannot prepare the checkout: {done.stderr.strip()[-200:]}")


def _quote_for_git(path: str) -> str:
    """Every byte as an octal escape, so that a path may hold any character."""
    escapes = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'"{escapes}"'
