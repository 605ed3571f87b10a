"""The gate alone, on two things that the user names."""

from wmo_core import (
    Comparison,
    Context,
    Estimate,
    RunSummary,
    SearchOptions,
    SubjectKind,
    UsageError,
    start_run,
)


def compare(
    context: Context, comparison: Comparison, options: SearchOptions, *, dry_run: bool = False
) -> RunSummary | Estimate:
    """Test B against A, as whichever kind of subject says that they are its own."""
    if _is_model(context, comparison.a) and _is_model(context, comparison.b):
        comparison = comparison.model_copy(update={"are_models": True, "model": comparison.a})
    for kind in context.every(SubjectKind).values():
        if sides := kind.sides(comparison):
            subject, challenger = sides
            return start_run(context, subject, options, challenger, dry_run=dry_run)
    raise UsageError(
        "add --model to compare two harnesses, or --benchmark CMD for commits. "
        f"Each needs its plugin.{context.registry.unloaded()}"
    )


def shows_no_regression(summary: RunSummary) -> bool:
    """A run whose budget ended before its proof has shown nothing, so that is no pass either."""
    return summary.proof is not None and not summary.proof.regression


def _is_model(context: Context, side: str) -> bool:
    provider, colon, _ = side.partition(":")
    return bool(colon) and context.registry.has("provider", provider)
