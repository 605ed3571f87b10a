"""Who pays for a call, what it cost, and who is told."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

from wmo_core import (
    Bill,
    Context,
    InfrastructureError,
    Receipt,
    Receipts,
    Usage,
    UsageError,
    WmoError,
    describe,
)
from wmo_meter.budget import Budget

_charged: ContextVar[tuple[str | None, tuple[Bill, ...]]] = ContextVar(
    "charged", default=(None, ())
)


class Account:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._priced: set[str] = set()
        self._warned_of: set[str] = set()
        self.run: str | None = None
        self.budget = Budget()

    @property
    def candidate(self) -> str | None:
        return _charged.get()[0]

    @contextmanager
    def charging(self, candidate: str | None) -> Iterator[Bill]:
        outer, bills = _charged.get()
        bill = Bill()
        token = _charged.set((candidate or outer, (*bills, bill)))
        try:
            yield bill
        finally:
            _charged.reset(token)

    def price(self, spec: str, usage: Usage) -> float | None:
        prices = (component.price(spec, usage) for component in self._components.values())
        return next((usd for usd in prices if usd is not None and 0 <= usd < math.inf), None)

    def require_price(self, spec: str) -> None:
        if self.budget.limit is None or spec in self._priced:
            return
        if self.price(spec, Usage(input_tokens=1)) is None:
            raise UsageError(
                f"{spec} has no known price, so --max-usd cannot be kept. Give one in wmo.toml, "
                "in dollars for a million tokens:\n"
                f'receipts.prices.models."{spec}" = {{ input = 1.0, output = 4.0 }}'
            )
        self._priced.add(spec)

    def record(self, receipt: Receipt) -> None:
        receipt.run, (receipt.candidate, bills) = self.run, _charged.get()
        with self._lock:
            for bill in bills:
                bill.add(receipt)
        failures = []
        for name, component in self._components.items():
            try:
                component.record(receipt)
            except Exception as error:
                failures.append((name, error))
        for name, failure in failures:
            if isinstance(failure, WmoError):  # calling the model again would only cost more
                raise InfrastructureError(str(failure), retry=False) from failure
            if name not in self._warned_of:
                self._warned_of.add(name)
                self._context.log.warning(f"the receipts component {name}: {describe(failure)}")

    @cached_property
    def _components(self) -> dict[str, Receipts]:
        """The public price list comes last, so that any other component can overrule it."""
        found = self._context.every(Receipts)
        return {name: found[name] for name in sorted(found, key=lambda name: name == "prices")}
