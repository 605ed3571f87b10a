"""An episode that someone else drives, step by step: a person, a program or a server's client."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Protocol

from pydantic import BaseModel, Field

from wmo_core.data.traces import Action, Observation, Session, Step
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model
from wmo_core.protocols.worlds import SavedWorld


class EpisodeScore(BaseModel):
    """Rewards run from 0 to 1. `unknown_steps` counts the calls that the world could not answer."""

    reward: float
    success: bool
    critique: str
    step_rewards: list[float] = []
    unknown_steps: int = 0


class Phase(StrEnum):
    BUILD = "build"
    GEPA = "gepa"
    JUDGE = "judge"
    SERVE = "serve"
    EMBED = "embed"
    OTHER = "other"


class UsageTotals(BaseModel):
    """`cost_usd` leaves out the `unpriced_calls`."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unpriced_calls: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class RunRecord(BaseModel):
    """The model calls of one session."""

    run_id: str
    kind: str = "serve"
    duration_seconds: float = 0.0
    total: UsageTotals = Field(default_factory=UsageTotals)
    by_phase: dict[Phase, UsageTotals] = {}


class LiveSession(Protocol):
    @property
    def session(self) -> Session: ...

    @property
    def usage(self) -> RunRecord: ...

    def step(self, action: Action, actual: Observation | None = None) -> Observation:
        """The world's answer. It joins the history, unless `actual` is given to take its place."""

    def seed(self, steps: Iterable[Step]) -> None:
        """Add steps to the history without asking the world."""

    def fork(self) -> "LiveSession":
        """A session that goes its own way from here. The two share their earlier steps."""

    def score(self, judge: Model | None) -> EpisodeScore:
        """Judge the episode so far, and set the reward of its last observation."""


@provided_by("world")
class Sessions(Protocol):
    def start(self, world: SavedWorld, session: Session | None = None) -> LiveSession:
        """Bring a session to life in a world. It is used as it is, and not copied."""
