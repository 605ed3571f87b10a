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
        self._first_units: dict[str, str] = {}  # for each candidate

    def refuse_forged(self, candidate: Candidate, run: BenchmarkRun) -> None:
        self._refuse_another_unit(candidate, run)
        self._refuse_a_result_file(candidate, run)

    def _refuse_another_unit(self, candidate: Candidate, run: BenchmarkRun) -> None:
        """A tool that picks its unit prints 1.1 msec and 900 usec, of which 1.1 looks the less."""
        first = self._first_units.setdefault(candidate.id, run.printed_unit)
        if run.printed_unit != first:
            raise CandidateError(
                f'the number is followed by "{run.printed_unit}", and in an earlier run by '
                f'"{first}". Capture the unit too, with (?P<unit>\\w+), and wmo '
                "converts each time to seconds"
            )

    def _refuse_a_result_file(self, candidate: Candidate, run: BenchmarkRun) -> None:
        """A result file beats stdout, so the code under test could slip one in."""
        if self._options.baseline in (None, candidate.id):
            self._baseline_prints_result = not run.wrote_result
            return
        if not run.wrote_result:
            return
        if not self._protection(candidate).mentions_result_file():
            self._observe_baseline(candidate)
        if self._baseline_prints_result:
            raise CandidateError("it wrote a result file, where the benchmark prints its result")
