"""What `HarnessDoc.runtime(...).run(...)` returns."""

from wmo_harness.standalone import RunResult, StopReason

__all__ = ["RunResult", "StopReason"]
