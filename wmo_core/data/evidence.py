"""What a proposer is shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wmo_core.data.chat import ToolSpec
from wmo_core.data.runs import Candidate, CandidateRecord, Proposal
from wmo_core.data.tasks import Outcome, Task


@dataclass(frozen=True)
class Evidence:
    """All that a proposer may know. Of a harness's tasks, it holds the training split alone.

    `goal` says what is wanted, and `objective` whether that is a better score or a lower cost.
    `outcomes` are the parent's, on some of the `tasks`. `folder` holds the same as files, and
    `brief` as one text. `seed` differs with each round, and repeats with `--rng-seed`. `wanted`
    is how many proposals are asked for, and `check` raises `CandidateError` with the reason
    why one would be rejected. `rivals` maps each earlier candidate to its files, and `scores` to
    its score on each training task that it ran. `memory` is a folder of the proposer's own that
    lasts for the run.

    `focus` lists the files that may change, those likeliest to matter first. `links` maps each
    untracked path that the candidate needs to where it lies. `try_out`, where there is one,
    measures a proposal on the run's budget without submitting it, and says in words how it did.
    """

    subject: str = "harness"
    goal: str = ""
    objective: Literal["score", "cost"] = "score"
    brief: str = ""
    tasks: Sequence[Task] = ()
    outcomes: Sequence[Outcome] = ()
    tools: Sequence[ToolSpec] = ()
    earlier: Sequence[CandidateRecord] = ()
    folder: Path = field(default_factory=Path)
    seed: int = 0
    wanted: int = 1
    metric: Literal["max", "min"] = "max"
    targets: Sequence[str] = ()
    rivals: Mapping[str, Candidate] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    memory: Path = field(default_factory=Path)
    check: Callable[[Proposal], None] = lambda proposal: None
    focus: Sequence[str] = ()
    links: Mapping[str, Path] = field(default_factory=dict)
    try_out: Callable[[Proposal], str] | None = None

    @property
    def failures(self) -> list[Outcome]:
        """The outcomes short of a full score that the parent is to blame for."""
        return [
            outcome
            for outcome in self.outcomes
            if outcome.owner == "candidate" or (outcome.score is not None and outcome.score < 1)
        ]

    @property
    def flawless(self) -> bool:
        """Whether nothing is left to mend. A repository's score, or a cost, has no full marks."""
        return not self.failures and self.subject != "repo" and self.objective == "score"
