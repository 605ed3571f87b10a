"""How many calls may be at one model at once. There is no limit until it throttles."""

import math
import threading

# One place is lost for each refusal, so the limit settles where one attempt in four is refused,
# and rarer refusals that have nothing to do with load do not wear it down.
GAINED_BY_A_REPLY = 1 / 3


class Throttle:
    """A limit on the calls in flight, which falls with each refusal and rises with each reply.

    A call keeps its place while it waits to be retried, so that others do not rush in.
    """

    def __init__(self, most: int | None) -> None:
        self._most = self._limit = float(most or math.inf)
        self._in_flight = 0
        self._changed = threading.Condition()

    def __enter__(self) -> None:
        with self._changed:
            self._take_place()

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify()

    def queue_again(self) -> None:
        """Before a retry, give up a place that the limit no longer allows."""
        with self._changed:
            self._in_flight -= 1
            try:
                self._take_place()
            except BaseException:
                self._in_flight += 1  # Ctrl-C: the place is given up on exit
                raise

    def refused(self) -> None:
        with self._changed:
            self._limit = max(min(self._limit, self._in_flight) - 1, 1)

    def answered(self) -> None:
        with self._changed:
            self._limit = min(self._limit + GAINED_BY_A_REPLY, self._most)

    def _take_place(self) -> None:
        self._changed.wait_for(lambda: self._in_flight + 1 <= self._limit)
        self._in_flight += 1
        if self._in_flight + 1 <= self._limit:
            self._changed.notify()
