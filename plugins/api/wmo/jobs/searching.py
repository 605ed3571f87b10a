"""Search for a better agent, harness or code, and compare two of them.

Beside its own arguments, each function takes the fields of `wmo_core.SearchOptions`, such as
`proposer`, `max_candidates` and `max_usd`. With `dry_run=True` it returns an `Estimate`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from pydantic import BaseModel

from wmo.jobs.opening import context_for
from wmo_core import (
    Comparison,
    Estimate,
    RunError,
    RunSummary,
    SearchOptions,
    TaskOptions,
    UsageError,
    parse,
    suggest,
)

Paths = str | Path | Sequence[str | Path]
Commands = str | Sequence[str]
M = TypeVar("M", bound=BaseModel)


@overload
def optimize_harness(
    agent: str | Path, world: str | None = None, *, dry_run: Literal[False] = False, **flags: Any
) -> RunSummary: ...
@overload
def optimize_harness(
    agent: str | Path, world: str | None = None, *, dry_run: Literal[True], **flags: Any
) -> Estimate: ...
def optimize_harness(
    agent: str | Path,
    world: str | None = None,
    *,
    holdout: str | Path | None = None,
    seed: str | Path | None = None,
    dry_run: bool = False,
    root: str | Path | None = None,
    **flags: Any,
) -> RunSummary | Estimate:
    """`wmo optimize harness`. It takes the fields of `TaskOptions` too: `model`, `tasks`…"""
    context = context_for("harness", root)
    from wmo_harness.search import optimize

    playing, options = _divided({"world": world, **flags}, TaskOptions, "wmo.optimize_harness")
    return optimize.optimize_harness(
        context,
        str(agent),
        playing,
        options,
        holdout=Path(holdout) if holdout else None,
        seed=str(seed) if seed else None,
        dry_run=dry_run,
    )


@overload
def optimize_agent(
    agent: str, world: str | None = None, *, dry_run: Literal[False] = False, **flags: Any
) -> RunSummary: ...
@overload
def optimize_agent(
    agent: str, world: str | None = None, *, dry_run: Literal[True], **flags: Any
) -> Estimate: ...
def optimize_agent(
    agent: str,
    world: str | None = None,
    *,
    target: Paths | None = None,
    protect: Paths | None = None,
    link: Paths | None = None,
    gate: Commands | None = None,
    dry_run: bool = False,
    root: str | Path | None = None,
    **flags: Any,
) -> RunSummary | Estimate:
    """`wmo optimize agent`. It takes the fields of `TaskOptions` and `AgentOptions` too."""
    context = context_for("agent", root)
    from wmo_agent.search import optimize

    lists = {"target": target, "protect": protect, "link": link, "gate": gate}
    given = {"world": world, **flags} | {name: _texts(value) for name, value in lists.items()}
    request, options = _divided(given, optimize.Request, "wmo.optimize_agent")
    return optimize.optimize_agent(context, agent, request, options, dry_run=dry_run)


@overload
def compare(
    a: str | Path,
    b: str | Path,
    world: str | None = None,
    *,
    dry_run: Literal[False] = False,
    **flags: Any,
) -> RunSummary: ...
@overload
def compare(
    a: str | Path, b: str | Path, world: str | None = None, *, dry_run: Literal[True], **flags: Any
) -> Estimate: ...
def compare(
    a: str | Path,
    b: str | Path,
    world: str | None = None,
    *,
    dry_run: bool = False,
    root: str | Path | None = None,
    **flags: Any,
) -> RunSummary | Estimate:
    """`wmo compare`. It takes the fields of `Comparison` too: `model`, `benchmark`, `metric`…

    With `require` or `fail_on_regression`, it raises `RunError` where the command exits with 1.
    """
    context = context_for("search", root)
    from wmo_search import comparing

    sides = {"a": str(a), "b": str(b), "world": world}
    comparison, options = _divided(sides | flags, Comparison, "wmo.compare")
    result = comparing.compare(context, comparison, options, dry_run=dry_run)
    if isinstance(result, RunSummary) and not result.meets_requirement:
        raise RunError(result)
    return result


@overload
def optimize_repo(*, dry_run: Literal[False] = False, **flags: Any) -> RunSummary: ...
@overload
def optimize_repo(*, dry_run: Literal[True], **flags: Any) -> Estimate: ...
def optimize_repo(
    *,
    benchmark: str | None = None,
    score: str | None = None,
    unit: str | None = None,
    metric: Literal["max", "min"] | None = None,
    target: Paths | None = None,
    protect: Paths | None = None,
    link: Paths | None = None,
    gate: Commands | None = None,
    pre_gate: Commands | None = None,
    setup: Commands | None = None,
    goal: str | None = None,
    save: bool = False,
    dry_run: bool = False,
    root: str | Path | None = None,
    **flags: Any,
) -> RunSummary | Estimate:
    """`wmo optimize repo`, on the repository around the working folder."""
    context = context_for("repo", root)
    from wmo_repo import optimize
    from wmo_repo.options import Options

    options = _parsed(SearchOptions, flags, "wmo.optimize_repo")
    measuring = {
        "command": benchmark,
        "score": score,
        "unit": unit,
        "metric": metric,
        "targets": _texts(target),
        "protect": _texts(protect),
        "link": _texts(link),
        "gates": _texts(gate),
        "pre_gates": _texts(pre_gate),
        "setup": _texts(setup),
        "goal": goal,
        "timeout": options.timeout,
        "backend": options.backend,
    }
    measured = _parsed(Options, measuring, "wmo.optimize_repo")
    return optimize.optimize_repo(context, measured, options, save=save, dry_run=dry_run)


def _divided(flags: Mapping[str, Any], model: type[M], where: str) -> tuple[M, SearchOptions]:
    """The flags that are fields of `model`, and the rest as the search's options."""
    known = [*model.model_fields, *SearchOptions.model_fields]
    for name in flags:
        if name not in known:
            raise UsageError(f'{where}: unknown argument "{name}". {suggest(name, known)}')
    own = {name: value for name, value in flags.items() if name in model.model_fields}
    rest = {name: value for name, value in flags.items() if name not in own}
    return _parsed(model, own, where), _parsed(SearchOptions, rest, where)


def _parsed(model: type[M], values: Mapping[str, Any], where: str) -> M:
    """None is a flag that was not given, so the settings decide."""
    return parse(model, {name: value for name, value in values.items() if value is not None}, where)


def _texts(given: Paths | None) -> list[str] | None:
    if not given:  # as with a flag, the settings' own cannot be switched off by giving none
        return None
    return [str(given)] if isinstance(given, str | Path) else [str(one) for one in given]
