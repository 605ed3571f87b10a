"""Find what went wrong in a world's traces, and correct their labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wmo.jobs.opening import context_for

if TYPE_CHECKING:
    from wmo_tasks.audit_result import AuditResult
    from wmo_tasks.label_command import LabelResult


def audit(
    world: str | None = None,
    *,
    judge: str | Sequence[str] | None = None,
    forget: str | Sequence[str] | None = None,
    model: str | None = None,
    rules: str | Path | None = None,
    concurrency: int = 4,
    max_usd: float | None = None,
    max_traces: int | None = None,
    strict: bool = False,
    root: str | Path | None = None,
) -> AuditResult:
    """`wmo audit`: rank suspects, label a world's traces, and group those that failed."""
    context = context_for("tasks", root)
    from wmo_tasks import auditing

    return auditing.audit(
        context,
        world,
        judge=judge or (),
        forget=forget or (),
        model=model,
        rules=rules,
        concurrency=concurrency,
        max_usd=max_usd,
        max_traces=max_traces,
        strict=strict,
    )


def label(
    file: str | Path, world: str | None = None, *, root: str | Path | None = None
) -> LabelResult:
    """`wmo label`: pass or fail traces, from a file."""
    context = context_for("tasks", root)
    from wmo_tasks import label_command

    return label_command.label(context, file, world)
