"""`unique` must stay right, on inputs that the benchmark never uses."""

import random

from unique import unique

from wmo_bench import Gate

with Gate() as gate:
    for size in (0, 1, 10, 300):
        words = [str(random.randrange(100)) for _ in range(size)]
        expected = sorted(set(words), key=words.index)
        gate.check(f"{size} words", passed=unique(list(words)) == expected)
