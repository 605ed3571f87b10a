"""The gate alone, on two things that the user names."""

from dataclasses import replace

from wmo_core import (
    Agents,
    Challenger,
    Comparison,
    Context,
    Estimate,
    RunSummary,
    SearchOptions,
    SubjectKind,
    UsageError,
    is_own_agent,
    start_run,
)


def compare(
    context: Context, comparison: Comparison, options: SearchOptions, *, dry_run: bool = False
) -> RunSummary | Estimate:
    """Test B against A, as whichever kind of subject says that they are its own."""
    if _is_model(context, comparison.a) and _is_model(context, comparison.b):
        comparison = comparison.model_copy(update={"are_models": True, "model": comparison.a})
    for kind in _kinds_to_ask(context, comparison):
        if sides := kind.sides(comparison):
            subject, challenger = sides
            subject.name = comparison.a
            challenger = _named(comparison, challenger)
            if not dry_run and challenger.required != "better":
                challenger = _with_blind_spot(
                    challenger, kind.blind_spot(subject, challenger, options)
                )
            return start_run(context, subject, options, challenger, dry_run=dry_run)
    raise UsageError(
        "add --model to compare two harnesses, or --benchmark CMD for commits. "
        f"Each needs its plugin.{context.registry.unloaded()}"
    )


def _kinds_to_ask(context: Context, comparison: Comparison) -> list[SubjectKind]:
    if any(map(is_own_agent, (comparison.a, comparison.b, comparison.agent))):
        context.service(Agents)  # whose error names the plugin to install
        return [context.create(SubjectKind, "agent")]
    if comparison.python or comparison.live or comparison.delegate or comparison.link:
        raise UsageError(
            "--python, --live, --delegate and --link are for an agent of your own. "
            "Name it with --agent FILE.py:NAME."
        )
    return list(context.every(SubjectKind).values())


def _named(comparison: Comparison, challenger: Challenger) -> Challenger:
    """The challenger with the user's name for it, and what the user requires of it."""
    name = comparison.b if comparison.b != comparison.a else f"the second {comparison.b}"
    if comparison.fail_on_regression and not comparison.require:
        return replace(challenger, name=name, required="no-regression")
    return replace(challenger, name=name, required=comparison.require)


def _with_blind_spot(challenger: Challenger, blind_spot: str | None) -> Challenger:
    if not blind_spot:
        return challenger
    if challenger.required == "no-worse":
        raise UsageError(f'"no worse" cannot be proven: {blind_spot}')
    return replace(challenger, cautions=[blind_spot, *challenger.cautions])


def _is_model(context: Context, side: str) -> bool:
    provider, colon, _ = side.partition(":")
    return bool(colon) and context.registry.has("provider", provider)
