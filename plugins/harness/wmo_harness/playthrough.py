"""Play the episodes that a run still lacks, and save each before its thread starts another."""

import threading
from collections.abc import Generator, Mapping
from contextlib import closing

from wmo_core import (
    BudgetError,
    Candidate,
    Context,
    EpisodeBenchmark,
    InfrastructureError,
    Outcome,
    Task,
    as_finished,
)
from wmo_harness.clock import Stopped
from wmo_harness.out_file import AddOutcome
from wmo_harness.resuming import Start
from wmo_harness.saved_runs import CannotSaveError, SavedOutcome, Slot

TRIES = 3
ERRORS_IN_A_ROW = 8


class Playthrough:
    """One process's part of a run. `outcomes` are the whole run's, and all go to `add_outcome`.

    `stopped` says why it ended early, and `is_out_of_budget` whether that was for want of money.
    """

    def __init__(
        self, context: Context, start: Start, wanted: Mapping[Slot, Task], add_outcome: AddOutcome
    ) -> None:
        self.outcomes: list[Outcome] = []
        self.stopped: str | None = None
        self.is_out_of_budget = False
        self._context, self._start, self._wanted = context, start, wanted
        self._add_outcome = add_outcome
        self._cannot_save: CannotSaveError | None = None

    def play(self, benchmark: EpisodeBenchmark, candidate: Candidate) -> None:
        """Play until all is done, or until the budget, the infrastructure or the disk gives out."""
        for outcome in self._start.outcomes.values():
            self._take(outcome)
        missing = [slot for slot in self._wanted if slot not in self._start.outcomes]
        missing.sort(key=lambda slot: slot in self._start.failed)  # those may well fail again
        try:
            with self._start.saved.open_for_outcomes():
                self._play_with_retries(benchmark, candidate, missing)
        except (BudgetError, InfrastructureError) as error:
            self.is_out_of_budget = isinstance(error, BudgetError)
            if not self.outcomes:
                raise
            self.stopped = str(error)

    def _play_with_retries(
        self, benchmark: EpisodeBenchmark, candidate: Candidate, slots: list[Slot]
    ) -> None:
        """Take the last outcome of each slot, which is played again while that may help."""
        for attempt in range(1, TRIES + 1):
            if not slots:
                return
            played = self._play_and_save(benchmark, candidate, slots)
            if attempt == 1:  # later passes hold only failures, so streaks are expected
                played = self._until_an_outage(played)
            to_retry: list[SavedOutcome] = []
            try:
                with closing(played):
                    for one in played:
                        if one.outcome.retry and attempt < TRIES:
                            to_retry.append(one)
                        else:
                            self._take(one.outcome)
                            self._show_progress()
            except (BudgetError, InfrastructureError):
                for one in to_retry:  # there will be no other try, so these errors stand
                    self._take(one.outcome)
                raise
            slots = [one.slot for one in to_retry]

    def _play_and_save(
        self, benchmark: EpisodeBenchmark, candidate: Candidate, slots: list[Slot]
    ) -> Generator[SavedOutcome, None, None]:
        """Each outcome as it comes. If one cannot be saved, every episode ends at its next call."""
        play = benchmark.episodes_of(candidate)
        stop = threading.Event()

        def play_and_save(slot: Slot) -> SavedOutcome:
            played = SavedOutcome(slot=slot, outcome=play(self._wanted[slot], stop))
            try:
                self._start.saved.append(played)
                if played.outcome.owner == "infrastructure":  # its receipt may have found no room
                    self._start.saved.check_for_room()
            except CannotSaveError as error:
                self._cannot_save = error
                stop.set()
            return played

        try:
            yield from as_finished(play_and_save, slots, benchmark.concurrency, stop=stop)
        except Stopped:
            if not self._cannot_save:
                raise
        if self._cannot_save:
            raise self._cannot_save

    def _until_an_outage(
        self, played: Generator[SavedOutcome, None, None]
    ) -> Generator[SavedOutcome, None, None]:
        """Pass the outcomes on, and give up once the infrastructure has failed many in a row.

        Slots that had failed before a resume come all together, so they are no sign of an outage.
        """
        in_a_row = 0
        with closing(played):
            for one in played:
                yield one
                if one.outcome.owner != "infrastructure":
                    in_a_row = 0
                elif one.slot not in self._start.failed:
                    in_a_row += 1
                if in_a_row >= ERRORS_IN_A_ROW:
                    raise self._cannot_save or InfrastructureError(
                        f"{in_a_row} episodes in a row failed: {one.outcome.error}"
                    )

    def _take(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self._add_outcome(outcome)

    def _show_progress(self) -> None:
        """In a long run, the line stays on the screen at each tenth of the way."""
        done, wanted = len(self.outcomes), len(self._wanted)
        reached_a_tenth = done * 10 // wanted > (done - 1) * 10 // wanted
        stays = wanted >= 100 and reached_a_tenth
        self._context.say(f"Played {done:,} of {wanted:,} episodes", passing=not stays)
