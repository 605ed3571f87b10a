"""Signs that a trace went wrong, found with no model. A suspect is not a label."""

from wmo_tasks.suspects.ranking import signals_in, suspicion
from wmo_tasks.suspects.signals import Signal

__all__ = ["Signal", "signals_in", "suspicion"]
