"""Notice a candidate that reports its own score, by how its report differs from the baseline's."""

from collections.abc import Callable

from wmo_core import Candidate, CandidateError, Context
from wmo_repo.benchmark_run import BenchmarkRun
from wmo_repo.options import Options
from wmo_repo.protection import Protection


class ForgeryCheck:
    """`observe_baseline` runs a candidate's baseline, unless this process already has."""

    def __init__(
        self,
        context: Context,
        protection: Callable[[Candidate], Protection],
        observe_baseline: Callable[[Candidate], None],
    ) -> None:
        self._options: Options = context.options
        self._protection = protection
        self._observe_baseline = observe_baseline
        self._baseline_prints_result = False

    def refuse_forged(self, candidate: Candidate, run: BenchmarkRun) -> None:
        """Fail a candidate that wrote a result file, if the baseline prints its result."""
        if self._options.baseline in (None, candidate.id):
            self._baseline_prints_result = not run.wrote_result
            return
        if not run.wrote_result:
            return
        if not self._protection(candidate).mentions_result_file():
            self._observe_baseline(candidate)
        if self._baseline_prints_result:
            raise CandidateError("it wrote a result file, where the benchmark prints its result")
