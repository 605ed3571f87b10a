"""Run the user's commands in one leased checkout, and notice if the measuring files change."""

import os
import shlex
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from wmo_core import CandidateError, Finished, InfrastructureError, Json, Lease
from wmo_repo import results
from wmo_repo.options import Options
from wmo_repo.reach import from_root
from wmo_repo.shell import fill

MAX_RESULT = 16 << 20
_MAX_TRACE = 1 << 20
_MAX_MISSING = 20
_POLL_SECONDS = 1.0
_OWN_TIMEOUT = 600
_HASH = "exec git hash-object --no-filters --stdin-paths"


class CommandError(CandidateError):
    """A command failed. `output` is what it printed."""

    def __init__(self, cause: str, done: Finished) -> None:
        super().__init__(cause)
        self.output = "\n".join(text for text in (done.stdout.strip(), done.stderr.strip()) if text)


class Checkout:
    """`rewritten` holds each watched file that differed after one of the user's commands."""

    def __init__(
        self, lease: Lease, options: Options, loaded: Mapping[str, str], repository: Path | None
    ) -> None:
        self._lease, self._options, self._loaded = lease, options, loaded
        self._repository = str(repository or "")
        self._trace_files: dict[str, bytes] = {}
        self._watched: dict[str, str] = {}
        self.rewritten: set[str] = set()
        self.wrote_result = False

    @property
    def traces(self) -> dict[str, Json]:
        return results.read_traces(self._trace_files)

    def prepare(self, watched: Sequence[str]) -> None:
        self._watched = self._hashes(watched)
        for path in (from_root(self._options.folder, path) for path in self._options.link):
            source, place = shlex.quote(f"{self._repository}/{path}"), shlex.quote(f"./{path}")
            self._own(
                f'[ -e {place} ] || {{ mkdir -p "$(dirname {place})"; ln -s {source} {place}; }}'
            )
        for command in self._options.setup:
            self.run(f"the set-up command `{command}`", command)

    def run(self, what: str, command: str, env: Mapping[str, str] | None = None) -> Finished:
        """Run one of the user's commands, which must succeed."""
        folder, timeout = self._options.folder, self._options.timeout
        target = from_root(folder, next(iter(self._options.targets), "."))
        paths = {
            "target": from_root(self._lease.folder, target),
            "worktree": self._lease.folder,
            "repository": self._repository,
        }
        line = fill(command, paths)
        if folder:
            line = f"cd {shlex.quote(f'./{folder}')} || exit\n{line}"
        done = self._lease.run(line, env={**self._loaded, **(env or {})}, timeout=timeout)
        if done.exit_status is None:
            raise CommandError(f"{what} timed out after {timeout:g} seconds (--timeout)", done)
        if done.exit_status:
            raise CommandError(f"{what} exited with status {done.exit_status}", done)
        now = self._hashes(list(self._watched))
        self.rewritten |= {path for path in self._watched if now.get(path) != self._watched[path]}
        return done

    def measure(
        self, candidate: str, attempt: int, progress: Callable[[int], None]
    ) -> results.Result:
        places = {n: f"{self._lease.scratch}/{n}" for n in ("result", "traces", "checkpoint")}
        self._own(shlex.join(["mkdir", "-p", *places.values()]))
        values = {
            "RESULT_PATH": f"{places['result']}/result.json",
            "TRACES_DIR": places["traces"],
            "CHECKPOINT_DIR": places["checkpoint"],
            "WORKTREE": self._lease.folder,
            "EXPERIMENT_ID": candidate,
            "ATTEMPT": str(attempt),
        }
        env = {f"{tool}_{name}": value for tool in ("EVO", "WMO") for name, value in values.items()}
        with self._streaming(places["traces"], progress):
            done = self.run("the benchmark", self._options.command, env)
        file = self._lease.fetch(places["result"], limit=MAX_RESULT + 1).get("result.json")
        self.wrote_result = file is not None
        try:
            if file is not None and len(file) > MAX_RESULT:
                raise CandidateError(f"the result file is over {MAX_RESULT >> 20} MB")
            found = results.from_stdout(done.stdout) if file is None else results.from_file(file)
            return results.validate(found, self.traces)
        except CandidateError as error:
            raise CommandError(str(error), done) from error

    def _hashes(self, paths: Sequence[str]) -> dict[str, str]:
        """A hash of each file that is there. Git stops at a missing one, so go on after it."""
        hashes: dict[str, str] = {}
        for _ in range(_MAX_MISSING):
            if not paths:
                break
            spelt = ("".join(f"\\{byte:03o}" for byte in os.fsencode(path)) for path in paths)
            listed = "".join(f'"{path}"\n' for path in spelt)
            done = self._lease.run(_HASH, env={}, stdin=listed, timeout=_OWN_TIMEOUT)
            found = done.stdout.split()
            hashes.update(zip(paths, found, strict=False))
            paths = paths[len(found) + 1 :]
        return hashes

    @contextmanager
    def _streaming(self, folder: str, progress: Callable[[int], None]) -> Iterator[None]:
        """Gather traces while the benchmark runs, and once more at its end, however it ends."""
        ended = threading.Event()

        def poll() -> None:
            while not ended.wait(_POLL_SECONDS):
                with suppress(InfrastructureError):  # the command itself will find out
                    new = self._lease.fetch(folder, limit=_MAX_TRACE, skip=set(self._trace_files))
                    self._trace_files |= new
                    progress(len(self._trace_files))

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            # A trace may have been half written, or written again, since it was first seen.
            self._trace_files |= self._lease.fetch(folder, limit=_MAX_TRACE)

    def _own(self, command: str) -> None:
        done = self._lease.run(command, env={}, timeout=_OWN_TIMEOUT)
        if done.exit_status != 0:
            raise InfrastructureError(f"cannot prepare the checkout: {done.stderr.strip()[-200:]}")
