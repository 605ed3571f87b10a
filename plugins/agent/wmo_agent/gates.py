"""Run a repository's gates on a commit of the agent."""

from wmo_core import (
    Benchmark,
    Candidate,
    CandidateError,
    Closable,
    Context,
    InfrastructureError,
    Json,
    Task,
    fits,
)

# The benchmark `command` runs gates in a checkout, and guards the protected files while they run.
NO_BENCHMARK = """echo '{"score": 0}'"""


def failure_at_gates(
    context: Context, options: Json, candidate: Candidate
) -> CandidateError | None:
    benchmark = context.create(Benchmark, "repo/command", **options)
    try:
        [outcome] = benchmark.run(candidate, [Task(task_id="run-1", instruction="")])
    finally:
        if fits(benchmark, Closable):
            benchmark.close()
    if outcome.owner == "infrastructure":
        raise InfrastructureError(f"the gates could not be run: {outcome.error}")
    return CandidateError(outcome.error) if outcome.error else None
