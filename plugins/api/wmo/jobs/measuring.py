"""Build a world, and play an agent in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wmo.jobs.opening import context_for
from wmo_core import AgentOptions

if TYPE_CHECKING:
    from wmo_harness.scores import Scorecard
    from wmo_world.commands.build import BuildResult


def build(
    file: str | Path | Sequence[str | Path] = (),
    *,
    name: str = "default",
    add: bool = False,
    model: str | None = None,
    agent: int | None = None,
    variable: Mapping[str, str] | None = None,
    source: str | None = None,
    strict: bool = False,
    redact: str | Sequence[str] | None = None,
    no_redact: bool = False,
    root: str | Path | None = None,
) -> BuildResult:
    """`wmo build`: make a world from trace files, folders or globs."""
    context = context_for("world", root)
    from wmo_world.commands import build as command

    return command.build(
        context,
        file,
        name=name,
        add=add,
        model=model,
        agent=agent,
        variable=variable,
        source=source,
        strict=strict,
        redact=redact or (),
        no_redact=no_redact,
    )


def run(
    agent: str | Path,
    world: str | Path | None = None,
    *,
    tasks: str | Path | None = None,
    finding: str | None = None,
    model: str | None = None,
    user_model: str | None = None,
    judge: str | Sequence[str] | None = None,
    env: str | None = None,
    k: int = 1,
    concurrency: int | None = None,
    backend: str | None = None,
    timeout: float | None = None,
    max_usd: float | None = None,
    out: str | Path | None = None,
    allow_unsandboxed: bool | None = None,
    resume: bool = False,
    python: str | Path | None = None,
    live: str | Sequence[str] | None = None,
    delegate: str | Sequence[str] | None = None,
    link: str | Sequence[str] | None = None,
    root: str | Path | None = None,
) -> Scorecard:
    """`wmo run`: play `k` episodes of each task, and score them."""
    context = context_for("harness", root)
    from wmo_harness import running

    own = {"python": python, "live": live, "delegate": delegate, "link": link}
    return running.run(
        context,
        agent,
        world,
        tasks=tasks,
        finding=finding,
        model=model,
        user_model=user_model,
        judge=judge or (),
        env=env,
        k=k,
        concurrency=concurrency,
        backend=backend,
        timeout=timeout,
        max_usd=max_usd,
        out=out,
        allow_unsandboxed=allow_unsandboxed,
        resume=resume,
        own=AgentOptions.from_flags(own),
    )
