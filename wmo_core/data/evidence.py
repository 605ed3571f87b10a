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

    Two parts of the brief also stand alone, in Markdown. `overview` says how the subject is
    measured and how the parent does. `background` has the user's notes and earlier runs' tries.

    A `concurrent` proposer may be asked several times at once: `slot` numbers those from 0.
    The `withheld` files of the commit hold held-out tasks: take them out of any checkout of it.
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
    overview: str = ""
    background: str = ""
    slot: int = 0
    withheld: Sequence[str] = ()

    @property
    def has_full_marks(self) -> bool:
        """Whether the scores go from 0 up to 1, so that 1 is a pass. A time has no full marks."""
        return self.metric == "max" and all(map(self._is_out_of_one, self.outcomes))

    @property
    def failures(self) -> list[Outcome]:
        """The parent's errors, and where there are full marks, the outcomes short of them."""
        rising = [one for one in self.outcomes if self._metric_of(one) == "max"]
        one_is_a_pass = all(map(self._is_out_of_one, rising))

        def has_failed(outcome: Outcome) -> bool:
            if outcome.score is None:
                return outcome.owner == "candidate"
            return one_is_a_pass and self._metric_of(outcome) == "max" and outcome.score < 1

        return list(filter(has_failed, self.outcomes))

    @property
    def worst_first(self) -> list[Outcome]:
        """The parent's errors, and then its scores from the worst to the best."""

        def merit(outcome: Outcome) -> tuple[bool, float]:
            score = outcome.score or 0
            return outcome.error is None, -score if self._metric_of(outcome) == "min" else score

        return sorted((one for one in self.outcomes if one.owner != "infrastructure"), key=merit)

    @property
    def flawless(self) -> bool:
        """Whether nothing is left to mend. A repository's score, or a cost, has no full marks."""
        can_be_flawless = self.subject != "repo" and self.objective == "score"
        return can_be_flawless and self.has_full_marks and not self.failures

    def _metric_of(self, outcome: Outcome) -> str:
        return outcome.metric or self.metric

    def _is_out_of_one(self, outcome: Outcome) -> bool:
        is_in_range = 0 <= (outcome.score or 0) <= 1
        return is_in_range and not outcome.unit and self._metric_of(outcome) == "max"


@dataclass(frozen=True)
class Briefing:
    """What only a subject's kind can tell proposers about a parent.

    `text` joins the overview, and `files` the evidence folder. `focus` names the files that are
    known to matter, the likeliest first. `links` are as in `Evidence`.
    """

    text: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    focus: Sequence[str] = ()
    links: Mapping[str, Path] = field(default_factory=dict)
