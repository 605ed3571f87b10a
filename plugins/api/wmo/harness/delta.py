"""A change to a harness document."""

from wmo_core import FailureSignature, GateRecord, HarnessDelta, SurfaceOp, apply_delta

__all__ = ["FailureSignature", "GateRecord", "HarnessDelta", "SurfaceOp", "apply_delta"]
