"""The CPU milliseconds that `unique` takes, on inputs with few and with many different words."""

import random
import time

from unique import unique

from wmo_bench import Run

with Run() as run:
    for task, different in {"few words": 50, "many words": 1500}.items():
        draw = random.Random(task)
        words = [f"word{draw.randrange(different)}" for _ in range(2000)]
        started = time.process_time()
        unique(words)
        milliseconds = 1000 * (time.process_time() - started)
        run.report(task, milliseconds, status="passed", summary=f"2000 words of {different} kinds")
