"""What a session's model calls used."""

from wmo_core import Phase, RunRecord, UsageTotals

__all__ = ["Phase", "RunRecord", "UsageTotals"]
