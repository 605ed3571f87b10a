"""Break files on purpose. A benchmark that does not notice is measuring some other copy."""

from collections.abc import Callable, Sequence
from contextlib import closing

from wmo_core import Candidate, Candidates, Context
from wmo_repo.options import Options
from wmo_repo.project import command_benchmark

_MOST_BROKEN = 1000
_NONSENSE = "wmo broke this file on purpose ( ' \"\n"


def notices(
    context: Context,
    options: Options,
    commit: Candidate,
    paths: Sequence[str],
    usual_scores: Callable[[], Sequence[float]],
) -> bool | None:
    """Whether the benchmark fails or scores otherwise with `paths` broken. None if unknown."""
    changes = dict.fromkeys(paths[:_MOST_BROKEN], _NONSENSE)
    broken = context.service(Candidates).commit(commit, changes, "Break targets")
    with closing(command_benchmark(context, **_without_gates(options))) as benchmark:
        outcome = benchmark.measure(broken, "run-1").outcome
    if outcome.score is None:
        return True if outcome.owner == "candidate" else None
    scores = usual_scores()
    if not scores:
        return None
    spread = max(scores) - min(scores)
    return not min(scores) - 2 * spread <= outcome.score <= max(scores) + 2 * spread


def scores_of(context: Context, options: Options, commit: Candidate, runs: int) -> list[float]:
    with closing(command_benchmark(context, **_without_gates(options))) as benchmark:
        outcomes = [benchmark.measure(commit, f"run-{n}").outcome for n in range(1, runs + 1)]
    return [outcome.score for outcome in outcomes if outcome.score is not None]


def _without_gates(options: Options) -> dict[str, object]:
    return {**options.model_dump(), "gates": [], "pre_gates": []}
