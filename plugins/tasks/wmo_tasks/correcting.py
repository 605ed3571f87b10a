"""Check what a person says of a trace, before it is stored."""

from collections.abc import Sequence
from typing import Literal

from wmo_core import ToolSpec, Trace, UsageError
from wmo_tasks.labels import Correction, TraceFacts
from wmo_tasks.right_calls import right_calls
from wmo_tasks.traces import conversation

_LABELS: dict[str, Literal["pass", "fail"] | None] = {
    "pass": "pass",
    "passed": "pass",
    "fail": "fail",
    "failed": "fail",
    "clear": None,
}


def correction_of(
    trace: Trace,
    tools: Sequence[ToolSpec],
    label: str,
    *,
    note: str = "",
    expected: object = None,
    message: int | None = None,
) -> Correction:
    """`label` is pass, fail, or clear to take one back. `expected` is calls, as JSON or text."""
    word = label.strip().casefold()
    if word not in _LABELS:
        raise UsageError(f'unknown label "{label}". Write pass or fail, or clear to take one back.')
    calls = right_calls(expected, tools)
    if message is not None and not 0 <= message < len(conversation(trace)):
        raise UsageError(f"the trace {trace.trace_id} has no step {message + 1}.")
    return Correction(
        trace=trace.trace_id,
        key=TraceFacts.of(trace).key,
        label=_LABELS[word],
        note=note.replace("\r\n", "\n").strip(),
        expected=calls,
        message=message,
    )
