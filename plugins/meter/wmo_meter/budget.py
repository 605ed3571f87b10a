"""Keep a limit strictly: each attempt reserves the most that it could cost before it is sent."""

import json
import math
import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from wmo_core import BudgetError, ChatRequest, Usage

# What a vendor adds to a prompt: its chat template, and its instructions for tools or a schema.
TEMPLATE_TOKENS, INSTRUCTION_TOKENS = 100, 700
SHORTEST_USEFUL_REPLY = 64


@dataclass(frozen=True)
class Reservation:
    """The bounds on one attempt, and the dollars that are set aside for it."""

    max_tokens: int
    input_tokens: float = math.inf
    usd: float = 0.0


class CostCeiling:
    """The most that a call to one model can cost, corrected by what its calls have used."""

    def __init__(self, price: Callable[[Usage], float | None]) -> None:
        self._price = price
        self._extra_input = self._extra_output = 0
        self.useful_reply = SHORTEST_USEFUL_REPLY

    def of(self, input_tokens: int, max_tokens: int) -> Reservation:
        """The dearer of two cases: none of the prompt is written to a cache, or all of it is."""
        read, written = input_tokens + self._extra_input, max_tokens + self._extra_output
        plain = Usage(input_tokens=read, output_tokens=written)
        cached = Usage(input_tokens=read, output_tokens=written, cache_write_tokens=read)
        usd = max(self._price(plain) or 0, self._price(cached) or 0)
        return Reservation(max_tokens, input_tokens, usd)

    def learn(self, reserved: Reservation, usage: Usage) -> None:
        """An endpoint may add to the prompt, or think beyond the limit that it was given."""
        self._extra_input = int(max(self._extra_input, usage.input_tokens - reserved.input_tokens))
        self._extra_output = max(self._extra_output, usage.output_tokens - reserved.max_tokens)
        self.useful_reply = max(self.useful_reply, usage.output_tokens)


class Budget:
    """A limit in dollars, with what is spent of it and what calls in flight have reserved."""

    def __init__(self) -> None:
        self.limit: float | None = None
        self._spent = 0.0
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    def reset(self, limit: float | None, spent: float, *, same_run: bool) -> None:
        """A run's receipts may lag, and leave out calls of unknown cost: its total never falls."""
        with self._changed:
            self.limit = limit
            self._spent = max(spent, self._spent) if same_run else spent
            self._changed.notify_all()

    def reserve(self, request: ChatRequest, ceiling: CostCeiling) -> Reservation:
        """Wait for calls in flight to return what they did not use. Alone, take what is left."""
        if self.limit is None:
            return Reservation(request.max_tokens)
        input_tokens = _most_input_tokens(request)
        wanted = ceiling.of(input_tokens, request.max_tokens)
        if not wanted.usd:
            return wanted
        with self._changed:
            try:
                while wanted.usd > self._left() and self._reserved:
                    self._changed.wait()
                    wanted = ceiling.of(input_tokens, request.max_tokens)
                if wanted.usd > self._left():
                    wanted = self._longest_affordable(input_tokens, request.max_tokens, ceiling)
                self._reserved.append(wanted.usd)
                return wanted
            finally:
                self._changed.notify()  # the next in line may fit too, or must also give up

    def _longest_affordable(
        self, input_tokens: int, max_tokens: int, ceiling: CostCeiling
    ) -> Reservation:
        """The longest reply that what is left pays for, unless it is too short to be of use."""
        length = bisect_right(
            range(1, max_tokens), self._left(), key=lambda n: ceiling.of(input_tokens, n).usd
        )
        if length < min(ceiling.useful_reply, max_tokens):
            raise self.exhausted()
        return ceiling.of(input_tokens, length)

    def settle(self, reserved: Reservation, usd: float) -> None:
        with self._changed:
            if reserved.usd:
                self._reserved.remove(reserved.usd)
            self._spent += usd
            self._changed.notify()

    def exhausted(self) -> BudgetError:
        return BudgetError(
            f"the next model call could pass the budget: ${self._spent:.4f} is spent, of "
            f"${self.limit or 0:.4f}. Raise --max-usd to go on."
        )

    def _left(self) -> float:
        return math.inf if self.limit is None else self.limit - self._spent - sum(self._reserved)


def as_sent(request: ChatRequest) -> bytes:
    """All of a request that bears on its reply."""
    fields = request.model_dump(exclude={"timeout"}, exclude_defaults=True)
    return json.dumps(fields, ensure_ascii=False, default=str).encode(errors="replace")


def _most_input_tokens(request: ChatRequest) -> int:
    """No token is shorter than a byte."""
    tokens = len(as_sent(request)) + TEMPLATE_TOKENS
    if request.tools or request.response_schema:
        tokens += INSTRUCTION_TOKENS
    return tokens
