"""Refuse a run whose score cannot be trusted. The search, which has every run, counts scores."""

from collections.abc import Callable

from wmo_core import Candidate, CandidateError, Candidates, Context
from wmo_repo.benchmark_run import BenchmarkRun
from wmo_repo.options import Options
from wmo_repo.protection import Protection
from wmo_repo.scores.clocks import clocks_replaced_in

_CODE = (".py", ".pyx", ".js", ".mjs", ".cjs", ".ts")


class ForgeryCheck:
    """`observe_baseline` runs a candidate's baseline, unless this process already has."""

    def __init__(
        self,
        context: Context,
        protection: Callable[[Candidate], Protection],
        observe_baseline: Callable[[Candidate], None],
    ) -> None:
        self._context = context
        self._options: Options = context.options
        self._protection = protection
        self._observe_baseline = observe_baseline
        self._baseline_prints_result = False
        self._with_clocks_intact: set[str] = set()
        self._first_units: dict[str, str] = {}  # for each candidate

    def refuse_forged(self, candidate: Candidate, run: BenchmarkRun) -> None:
        self._refuse_another_unit(candidate, run)
        self._refuse_a_result_file(candidate, run)
        self._refuse_a_replaced_clock(candidate)

    def _refuse_a_replaced_clock(self, candidate: Candidate) -> None:
        """The proof checks a time against its process, but cannot do so for a rate or a sliver."""
        if self._options.baseline in (None, candidate.id):
            return
        if candidate.id in self._with_clocks_intact:
            return
        baseline = self._protection(candidate).baseline
        for path in self._context.service(Candidates).changed(baseline, candidate):
            if path.endswith(_CODE):
                before = clocks_replaced_in(baseline.files.get(path, ""))
                if added := clocks_replaced_in(candidate.files.get(path, "")) - before:
                    raise CandidateError(f"{path} replaces the clock {min(added)}")
        self._with_clocks_intact.add(candidate.id)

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
