"""Harnesses: their documents, deltas and store."""

from wmo_core import (
    FailureSignature,
    GateRecord,
    HarnessDelta,
    HarnessDoc,
    Skill,
    Surface,
    SurfaceKind,
    SurfaceOp,
    apply_delta,
)
from wmo_harness.standalone import RunResult, StopReason
from wmo_harness.store import HarnessStore

__all__ = [
    "FailureSignature",
    "GateRecord",
    "HarnessDelta",
    "HarnessDoc",
    "HarnessStore",
    "RunResult",
    "Skill",
    "StopReason",
    "Surface",
    "SurfaceKind",
    "SurfaceOp",
    "apply_delta",
]
