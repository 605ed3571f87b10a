"""What an agent did, and what its environment answered."""

from wmo_core import (
    Action,
    ActionKind,
    EnvState,
    Observation,
    Session,
    Step,
    StepAttribution,
    Trace,
)

__all__ = [
    "Action",
    "ActionKind",
    "EnvState",
    "Observation",
    "Session",
    "Step",
    "StepAttribution",
    "Trace",
]
