"""A tiny repository with one slow function, and the evidence of its benchmark."""

from wmo_core import Candidate, Context, Evidence, Outcome

_CODE = """\
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
"""
_BENCHMARK = """\
import json
import time

from sequences import fibonacci

start = time.perf_counter()
assert fibonacci(27) == 196418
print(json.dumps({"score": 1000 * (time.perf_counter() - start), "unit": "ms"}))
"""
_GOAL = "Lower the score that `python bench.py` reports. Only sequences.py may change."
_OVERVIEW = f"""\
# How the parent does

It scores 41.5 ms. Lower is better.

# How it is measured

bench.py:
```
{_BENCHMARK}```

# Where the time goes

```
 own total  function
100% 100%  sequences.py fibonacci
```"""


def sample_repository() -> Candidate:
    """`sequences.py`, which may change, and `bench.py`, which times it."""
    return Candidate("sample", {"bench.py": _BENCHMARK, "sequences.py": _CODE})


def sample_repository_evidence(context: Context) -> Evidence:
    """One run of the benchmark. A time has no full marks, so there are no failures."""
    return Evidence(
        subject="repo",
        goal=_GOAL,
        brief=f"{_GOAL}\n\n{_OVERVIEW}",
        overview=_OVERVIEW,
        outcomes=[Outcome(task_id="run-1", score=41.5, unit="ms")],
        metric="min",
        targets=["sequences.py"],
        focus=["sequences.py"],
        folder=context.folder("sample", "evidence").resolve(),
        memory=context.folder("sample", "memory").resolve(),
    )
