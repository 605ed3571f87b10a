"""Keep a run within its dollars, rollouts and time, with enough held back for the proof."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wmo_core import BudgetError, Meter, Outcome, UsageError
from wmo_search.run import Run

HEADROOM = 1.5  # a finalist's episodes are often longer than the mean so far


class Budget:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._meter = _open_account(run)
        self._meters_limit = run.options.max_usd
        self._usd_of_rollouts = 0.0
        self._reserve: Callable[[], int] = lambda: 0

    @contextmanager
    def holding_back(self, rollouts: Callable[[], int]) -> Iterator[None]:
        """Keep these rollouts, and what they would cost, for later: at most half of a budget."""
        self._reserve = rollouts
        try:
            yield
        finally:
            self._reserve = lambda: 0

    def count(self, outcome: Outcome) -> None:
        self._run.summary.rollouts += 1
        self._usd_of_rollouts += outcome.bill.usd or 0

    def allow(self, rollouts: int) -> None:
        """Raise `BudgetError` unless this many more may start. The meter watches the dollars."""
        run, options, reserved = self._run, self._run.options, self._reserve()
        done, seconds = run.summary.rollouts, run.seconds
        if options.max_rollouts and done + rollouts > _usable(options.max_rollouts, reserved):
            raise BudgetError(f"the budget of {options.max_rollouts} rollouts is spent")
        # The reserve will take this many times the time and money that have gone so far.
        times = reserved * HEADROOM / done if done else 0
        if options.max_seconds and seconds > _usable(options.max_seconds, seconds * times):
            raise BudgetError(f"the budget of {options.max_seconds:g} seconds is spent")
        if options.max_usd:
            self._limit_the_meter(_usable(options.max_usd, self._usd_of_rollouts * times))

    def can_afford(self, rollouts: int) -> bool:
        """Whether this many more are likely to fit, if they cost what the others have."""
        run, options = self._run, self._run.options
        times = rollouts * HEADROOM / max(1, run.summary.rollouts)
        if options.max_rollouts and run.summary.rollouts + rollouts > options.max_rollouts:
            return False
        if options.max_seconds and run.seconds * (1 + times) > options.max_seconds:
            return False
        spent = run.ledger.run(run.id).bill.usd or 0
        return not options.max_usd or spent + self._usd_of_rollouts * times <= options.max_usd

    def _limit_the_meter(self, usd: float) -> None:
        if self._meter and usd != self._meters_limit:
            self._meters_limit = usd
            spent = self._run.ledger.run(self._run.id).bill.usd
            self._meter.open_account(self._run.id, max_usd=usd, spent=spent or 0)


def _usable(total: float, held_back: float) -> float:
    return total - min(held_back, total / 2)


def _open_account(run: Run) -> Meter | None:
    """The meter, charging this run. A run that names no model and no dollars can do without."""
    models = {**run.subject.models, "proposer": run.options.proposer_model}
    try:
        meter = run.context.service(Meter)
    except UsageError:
        if run.options.max_usd or any(models.values()):
            raise
        return None
    meter.open_account(run.id, max_usd=run.options.max_usd, spent=run.summary.bill.usd or 0)
    for role, spec in models.items():
        if spec:
            meter.assign(role, spec)
            meter.model(spec, role)  # a wrong name or price stops before any spending
    return meter
