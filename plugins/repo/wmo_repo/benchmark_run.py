"""Run the benchmark command once in a checkout, and gather what it reports."""

import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wmo_core import CandidateError, InfrastructureError, Json, Outcome
from wmo_repo import results
from wmo_repo.checkout import Checkout, CommandError
from wmo_repo.options import Options

MAX_RESULT = 16 << 20
_MAX_TRACE = 1 << 20
_POLL_SECONDS = 1.0


class BenchmarkRun:
    """One run of the benchmark command."""

    def __init__(self, checkout: Checkout, options: Options) -> None:
        self._checkout = checkout
        self._lease = checkout.lease
        self._options = options
        self._trace_files: dict[str, bytes] = {}
        self.wrote_result = False

    def salvage(self) -> list[Outcome]:
        """The tasks that were traced before the run failed."""
        return results.salvage(self.traces)

    @property
    def traces(self) -> dict[str, Json]:
        return results.read_traces(self._trace_files)

    def measure(
        self, candidate: str, attempt: int, progress: Callable[[int], None]
    ) -> results.Result:
        """Run the benchmark, and read its result from the result file, or else from stdout."""
        result_folder = f"{self._lease.scratch}/result"
        traces_folder = f"{self._lease.scratch}/traces"
        checkpoint_folder = f"{self._lease.scratch}/checkpoint"
        folders = [result_folder, traces_folder, checkpoint_folder]
        self._checkout.run_preparation(shlex.join(["mkdir", "-p", *folders]))
        values = {
            "RESULT_PATH": f"{result_folder}/result.json",
            "TRACES_DIR": traces_folder,
            "CHECKPOINT_DIR": checkpoint_folder,
            "WORKTREE": self._lease.folder,
            "EXPERIMENT_ID": candidate,
            "ATTEMPT": str(attempt),
        }
        env = {f"EVO_{name}": value for name, value in values.items()}
        env |= {f"WMO_{name}": value for name, value in values.items()}
        with self._gathering_traces(traces_folder, progress):
            done = self._checkout.run("the benchmark", self._options.command, env)
        file = self._lease.fetch(result_folder, limit=MAX_RESULT + 1).get("result.json")
        self.wrote_result = file is not None
        try:
            if file is not None and len(file) > MAX_RESULT:
                raise CandidateError(f"the result file is over {MAX_RESULT >> 20} MB")
            found = results.from_stdout(done.stdout) if file is None else results.from_file(file)
            result = results.validate(found, self.traces)
        except CandidateError as error:
            raise CommandError(str(error), done) from error
        if self._options.metric_is_assumed and results.says_lower_is_better(found, result):
            raise CandidateError(
                "the result says that lower is better, and wmo takes higher as better unless it "
                "is told. Pass --metric min, or else --metric max"
            )
        return result

    @contextmanager
    def _gathering_traces(self, folder: str, progress: Callable[[int], None]) -> Iterator[None]:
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
