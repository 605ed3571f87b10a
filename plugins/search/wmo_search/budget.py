"""Keep a run within its dollars, rollouts and time, with enough held back for the proof."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from wmo_core import BudgetError, Meter, Outcome, UsageError
from wmo_search.run import Run

HEADROOM = 1.5  # a finalist's episodes are often longer than the mean so far


class Budget:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._rollouts_usd = 0.0
        self._limit = run.options.max_usd
        self._reserved = 0
        models = {**run.subject.models, "proposer": run.options.proposer_model}
        try:
            self._meter: Meter | None = run.context.service(Meter)
        except UsageError:
            if self._limit or any(models.values()):
                raise
            self._meter = None
            return
        self._meter.open_account(run.id, max_usd=self._limit, spent=run.summary.bill.usd or 0)
        for role, spec in models.items():
            if spec:
                self._meter.assign(role, spec)
                self._meter.model(spec, role)  # a wrong name or price stops before any spending

    @contextmanager
    def holding_back(self, rollouts: int) -> Iterator[None]:
        """Keep these rollouts, and what they would cost, for later: at most half of a budget."""
        self._reserved = rollouts
        try:
            yield
        finally:
            self._reserved = 0

    def count(self, outcome: Outcome) -> None:
        self._run.summary.rollouts += 1
        self._rollouts_usd += outcome.bill.usd or 0

    def allow(self, rollouts: int) -> None:
        """Raise `BudgetError` unless this many more may start."""
        options, done = self._run.options, self._run.summary.rollouts
        if (most := options.max_rollouts) and done + rollouts > self._usable(most, self._reserved):
            raise BudgetError(f"the budget of {most} rollouts is spent")
        ahead = self._reserved * HEADROOM / done if done else 0
        seconds = self._run.seconds
        if (limit := options.max_seconds) and seconds > self._usable(limit, seconds * ahead):
            raise BudgetError(f"the budget of {limit:g} seconds is spent")
        if options.max_usd and self._meter:
            limit = self._usable(options.max_usd, self._rollouts_usd * ahead)
            if limit != self._limit:
                self._limit, spent = limit, self._run.ledger.run(self._run.id).bill.usd
                self._meter.open_account(self._run.id, max_usd=limit, spent=spent or 0)

    def charging(self, candidate: str | None) -> AbstractContextManager[object]:
        return self._meter.charging(candidate) if self._meter else nullcontext()

    @staticmethod
    def _usable(total: float, held: float) -> float:
        return total - min(held, total / 2)
