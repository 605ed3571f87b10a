"""A search: its candidates, what proposers are shown and give back, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from wmo_core.data.chat import Bill, ToolSpec
from wmo_core.data.tasks import Outcome, Task

__all__ = [
    "Candidate",
    "CandidateRecord",
    "Evidence",
    "Proof",
    "Proposal",
    "RunSummary",
    "Standing",
]


@dataclass(frozen=True)
class Candidate:
    """A file tree. In a run, `id` abbreviates its commit in `repository`.

    `files` maps each path to its text. Bytes that are not UTF-8 are kept as surrogate escapes.
    """

    id: str
    files: Mapping[str, str]
    repository: Path | None = None


@dataclass(frozen=True)
class Proposal:
    """A claim that could prove false, and the new text of each changed file (None deletes it)."""

    hypothesis: str
    changes: Mapping[str, str | None]


class CandidateRecord(BaseModel):
    """A candidate's place in a run. `gain` is over the baseline, on the data that steers."""

    id: str
    parent: str | None = None
    status: Literal["baseline", "pending", "rejected", "dropped", "promising", "champion"]
    reason: str = ""
    hypothesis: str = ""
    proposer: str = ""
    round: int = 0
    tree: str | None = None
    gain: float | None = None
    pruned: bool = False


@dataclass(frozen=True)
class Evidence:
    """All that a proposer may know. Of a harness's tasks, it holds the training split alone.

    `outcomes` are the parent's, on some of the `tasks`. `folder` holds the same as files, and
    `brief` as one text. `seed` differs with each round, and repeats with `--rng-seed`.
    """

    subject: Literal["harness", "repo"] = "harness"
    brief: str = ""
    tasks: Sequence[Task] = ()
    outcomes: Sequence[Outcome] = ()
    tools: Sequence[ToolSpec] = ()
    earlier: Sequence[CandidateRecord] = ()
    folder: Path = field(default_factory=Path)
    seed: int = 0

    @property
    def failures(self) -> list[Outcome]:
        """The outcomes short of a full score that the parent is to blame for."""
        return [
            outcome
            for outcome in self.outcomes
            if outcome.owner == "candidate" or (outcome.score is not None and outcome.score < 1)
        ]


class Standing(BaseModel):
    id: str
    score: float | None = None
    interval: tuple[float, float] | None = None


class Proof(BaseModel):
    """One candidate against the baseline, on data that the search never saw.

    The true gain is below the interval with a probability of at most `alpha`, and likewise above.
    """

    candidate: str
    proven: bool
    claim: str
    gain: float
    interval: tuple[float | None, float | None]
    alpha: float
    units: int
    wins: int
    losses: int


class RunSummary(BaseModel):
    """`improved` is true only if proven. `scored_on` names the data behind the two scores."""

    run: str
    status: Literal["running", "interrupted", "failed", "finished"] = "running"
    improved: bool = False
    result: str = ""
    baseline: Standing
    champion: Standing
    scored_on: str = ""
    proof: Proof | None = None
    candidates: list[CandidateRecord] = []
    rollouts: int = 0
    unknown_episodes: int = 0
    errors: int = 0
    bill: Bill = Bill()
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
