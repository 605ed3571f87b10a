"""Keep a limit strictly: each attempt reserves the most that it could cost before it is sent."""

import json
import math
import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from wmo_core import BudgetError, ChatRequest, Usage

# What a vendor adds to a prompt: its chat template, and its instructions for tools or a schema.
TEMPLATE_TOKENS, INSTRUCTION_TOKENS = 100, 700
SHORTEST_USEFUL_REPLY = 64


@dataclass(frozen=True)
class Reservation:
    max_tokens: int
    input_tokens: float = math.inf
    usd: float = 0.0


class Ceiling:
    """The most that a call to one model can cost, corrected by what its calls have used."""

    def __init__(self, price: Callable[[Usage], float | None]) -> None:
        self._price = price
        self._extra_input = self._extra_output = 0
        self.useful_reply = SHORTEST_USEFUL_REPLY

    def of(self, input_tokens: int, max_tokens: int) -> Reservation:
        read, written = input_tokens + self._extra_input, max_tokens + self._extra_output
        usages = (
            Usage(input_tokens=read, output_tokens=written, cache_write_tokens=n) for n in (0, read)
        )
        return Reservation(max_tokens, input_tokens, max(self._price(u) or 0 for u in usages))

    def learn(self, reserved: Reservation, usage: Usage) -> None:
        """An endpoint may add to the prompt, or think beyond the limit that it was given."""
        self._extra_input = int(max(self._extra_input, usage.input_tokens - reserved.input_tokens))
        self._extra_output = max(self._extra_output, usage.output_tokens - reserved.max_tokens)
        self.useful_reply = max(self.useful_reply, usage.output_tokens)


class Budget:
    def __init__(self) -> None:
        self.limit: float | None = None
        self._spent = 0.0
        self._held: list[float] = []
        self._changed = threading.Condition()

    def reset(self, limit: float | None, spent: float, *, same_run: bool) -> None:
        """A run's receipts may lag, and leave out calls of unknown cost: its total never falls."""
        with self._changed:
            self.limit, self._spent = limit, max(spent, self._spent) if same_run else spent
            self._changed.notify_all()

    def reserve(self, request: ChatRequest, ceiling: Ceiling) -> Reservation:
        """Wait for calls in flight to return what they did not use. Alone, take what is left."""
        if self.limit is None:
            return Reservation(request.max_tokens)
        worst = partial(ceiling.of, _most_input_tokens(request))
        if not (wanted := worst(request.max_tokens)).usd:
            return wanted
        with self._changed:
            try:
                while wanted.usd > self._left() and self._held:
                    self._changed.wait()
                    wanted = worst(request.max_tokens)
                if wanted.usd > self._left():
                    lengths = range(1, request.max_tokens)
                    affordable = bisect_right(lengths, self._left(), key=lambda n: worst(n).usd)
                    if affordable < min(ceiling.useful_reply, request.max_tokens):
                        raise self.exhausted()
                    wanted = worst(affordable)
                self._held.append(wanted.usd)
                return wanted
            finally:
                self._changed.notify()  # the next in line may fit too, or must also give up

    def settle(self, reserved: Reservation, usd: float) -> None:
        with self._changed:
            if reserved.usd:
                self._held.remove(reserved.usd)
            self._spent += usd
            self._changed.notify()

    def exhausted(self) -> BudgetError:
        return BudgetError(
            f"the next model call could pass the budget: ${self._spent:.4f} is spent, of "
            f"${self.limit or 0:.4f}. Raise --max-usd to go on."
        )

    def _left(self) -> float:
        return math.inf if self.limit is None else self.limit - self._spent - sum(self._held)


def as_sent(request: ChatRequest) -> bytes:
    """All of a request that bears on its reply."""
    fields = request.model_dump(exclude={"timeout"}, exclude_defaults=True)
    return json.dumps(fields, ensure_ascii=False, default=str).encode(errors="replace")


def _most_input_tokens(request: ChatRequest) -> int:
    """No token is shorter than a byte."""
    instructed = request.tools or request.response_schema
    return len(as_sent(request)) + TEMPLATE_TOKENS + (INSTRUCTION_TOKENS if instructed else 0)
