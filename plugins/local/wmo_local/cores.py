"""Spread arithmetic over the processor's cores.

BLAS can do that by itself, but its threads spin while they wait for each other, which makes it
several times slower than one thread once another program wants a core. These threads sleep.
"""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import pairwise

from threadpoolctl import ThreadpoolController

MOST_THREADS = 8
# Multiplications that take about as long as waking a thread.
LEAST_WORK = 500_000


class Cores:
    def __init__(self, threads: int | None) -> None:
        usable = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        )
        self._threads = threads or min(usable or 1, MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "wmo-local")
        self._libraries = ThreadpoolController()

    def claimed(self) -> AbstractContextManager[object]:
        """Within this block, BLAS keeps to the thread that calls it."""
        limit: AbstractContextManager[object] = self._libraries.limit(limits=1, user_api="blas")
        return limit

    def share(self, do: Callable[[slice], object], items: int, work: int) -> None:
        """Call `do` on slices that together cover the items, which take `work` multiplications."""
        parts = max(1, min(self._threads, items, work // LEAST_WORK))
        edges = [math.ceil(items * part / parts) for part in range(parts + 1)]
        own, *others = (slice(*pair) for pair in pairwise(edges))
        offers = [self._pool.submit(do, part) for part in others]
        do(own)
        for part, offer in zip(others, offers, strict=True):
            if offer.cancel():  # no core was free to take it
                do(part)
            else:
                offer.result()
