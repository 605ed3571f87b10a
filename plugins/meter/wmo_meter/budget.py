"""Keep a limit strictly: each attempt reserves the most that it could cost before it is sent."""

import json
import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from wmo_core import BudgetError, ChatRequest, Usage

# What a vendor adds to a prompt: its chat template, and its instructions for tools.
TEMPLATE_TOKENS, TOOL_INSTRUCTION_TOKENS = 100, 700
SHORTEST_USEFUL_REPLY = 64


@dataclass(frozen=True)
class Reservation:
    usd: float
    max_tokens: int


class Ceiling:
    """The most that a call to one model can cost, corrected by what its calls have cost."""

    def __init__(self, price: Callable[[Usage], float | None]) -> None:
        self._price = price
        self._overrun = 0.0
        self.useful_reply = SHORTEST_USEFUL_REPLY

    def of(self, request: ChatRequest) -> Callable[[int], float]:
        """The cost of this request at worst, by the length to which its reply is limited."""
        tokens = len(as_sent(request))  # no token is shorter than a byte
        tokens += TEMPLATE_TOKENS + (TOOL_INSTRUCTION_TOKENS if request.tools else 0)

        def cost(max_tokens: int) -> float:
            plain = Usage(input_tokens=tokens, output_tokens=max_tokens)
            cached = plain.model_copy(update={"cache_write_tokens": tokens})
            return max(self._price(plain) or 0, self._price(cached) or 0) + self._overrun

        return cost

    def learn(self, reserved: Reservation, usage: Usage, usd: float) -> None:
        """An endpoint may add to the prompt, or think beyond the limit that it was given."""
        self.useful_reply = max(self.useful_reply, usage.output_tokens)
        if reserved.usd and usd > reserved.usd:
            self._overrun += usd - reserved.usd


class Budget:
    def __init__(self) -> None:
        self.limit: float | None = None
        self._spent = 0.0
        self._held: list[Reservation] = []
        self._changed = threading.Condition()

    def reset(self, limit: float | None, spent: float) -> None:
        with self._changed:
            self.limit, self._spent = limit, spent
            self._changed.notify_all()

    def reserve(self, request: ChatRequest, ceiling: Ceiling) -> Reservation:
        """Wait for calls in flight to return what they did not use. Alone, take what is left."""
        cost = ceiling.of(request) if self.limit is not None else lambda _: 0.0
        wanted = Reservation(cost(request.max_tokens), request.max_tokens)
        with self._changed:
            try:
                while wanted.usd and wanted.usd > self._left() and self._held:
                    self._changed.wait()
                    wanted = Reservation(cost(request.max_tokens), request.max_tokens)
                if wanted.usd and wanted.usd > self._left():
                    wanted = self._shortened(cost, request.max_tokens, ceiling.useful_reply)
                self._held.append(wanted)
                return wanted
            finally:
                self._changed.notify()  # the next in line may fit too, or must also give up

    def settle(self, reserved: Reservation, usd: float) -> None:
        with self._changed:
            self._held.remove(reserved)
            self._spent += usd
            self._changed.notify()

    def exhausted(self) -> BudgetError:
        return BudgetError(
            f"the next model call could pass the budget of ${self.limit:g}, of which "
            f"${self._spent:.4f} is spent. Raise --max-usd to go on."
        )

    def _left(self) -> float:
        if self.limit is None:
            return float("inf")
        return self.limit - self._spent - sum(held.usd for held in self._held)

    def _shortened(self, cost: Callable[[int], float], longest: int, useful: int) -> Reservation:
        affordable = bisect_right(range(1, longest), self._left(), key=cost)
        if affordable < min(useful, longest):
            raise self.exhausted()
        return Reservation(cost(affordable), affordable)


def as_sent(request: ChatRequest) -> bytes:
    """All of a request that bears on its reply."""
    fields = request.model_dump(exclude={"timeout"}, exclude_defaults=True)
    return json.dumps(fields, ensure_ascii=False, default=str).encode(errors="replace")
