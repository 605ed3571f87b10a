"""The search, and the two things that it leaves to others: the subject, and the next parent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from wmo_core.data.chat import Json
from wmo_core.data.evidence import Briefing
from wmo_core.data.runs import Candidate, Challenger, Estimate, RunSummary, Subject
from wmo_core.data.search_options import Comparison, SearchOptions
from wmo_core.protocols import provided_by
from wmo_core.settings import Settings


@provided_by("search")
class Optimizer(Protocol):
    """The loop and the gate, for any subject.

    A run that fails raises `RunError`, and Ctrl-C becomes `RunInterrupt`. Both hold its summary.
    """

    @property
    def defaults(self) -> SearchOptions:
        """The options that the user's settings give."""

    def optimize(self, subject: Subject, options: SearchOptions) -> RunSummary:
        """Search for a better candidate, and keep it if it is proven."""

    def prove(self, subject: Subject, challenger: Challenger, options: SearchOptions) -> RunSummary:
        """Put one candidate through the gate, with no search."""

    def resume(self, run: str, options: SearchOptions) -> RunSummary:
        """Go on with a run. Only its budgets, and where and how it runs, may be set anew."""

    def estimate(
        self, subject: Subject, options: SearchOptions, challenger: Challenger | None = None
    ) -> Estimate:
        """Roughly what `optimize` would spend, or with a challenger `prove`. Nothing is run."""

    def describe(self, result: RunSummary | Estimate) -> str:
        """A result, for a person to read."""


class SubjectKind(Protocol):
    """What the search must be told of one kind of subject. Its name is the subject's `kind`.

    Subclass it, and write only the methods for which these plain answers will not do. To tell
    proposers more than their outcomes do, also write those of `BriefingKind`.
    """

    def usual_proposers(self, subject: Subject, options: SearchOptions) -> list[str]:
        """Who proposes when the user names nobody. A name that is not installed is left out."""
        has_model = options.proposer_model or subject.models.keys() & {"proposer", "agent"}
        return ["gepa"] if has_model else []

    def rules(self, subject: Subject) -> list[str]:
        """Sentences that tell proposers what `check` will insist on."""
        return []

    def check(self, subject: Subject, parent: Candidate, changes: Mapping[str, str | None]) -> None:
        """Raise `CandidateError`, with the reason, unless the changed parent is worth measuring."""
        return

    def keep(self, subject: Subject, champion: Candidate) -> str | None:
        """Save a proven champion as `subject.save_as`, and say where it is."""
        return None

    def sides(self, comparison: Comparison) -> tuple[Subject, Challenger] | None:
        """A as a subject and B as its challenger, or None if the two are not of this kind."""
        return None

    def blind_spot(
        self, subject: Subject, challenger: Challenger, options: SearchOptions
    ) -> str | None:
        """Why the benchmark cannot tell two sides apart, which would make "no worse" empty."""
        return None

    def digest_at(self, subject: Subject, origin: str) -> str | None:
        """A digest of what is now at one of `subject.origins`, or None if it has gone."""
        return None

    def settings(self, settings: Settings) -> Json:
        """The entries of `subject.settings` that these settings state, with their values."""
        return {}


class BriefingKind(Protocol):
    """A `SubjectKind` may also have these two. The subject has only its training tasks here."""

    def briefing(self, subject: Subject, parent: Candidate, options: SearchOptions) -> Briefing:
        """What proposers should know of this parent. It may be asked more than once."""

    def identity(self, subject: Subject) -> Json:
        """What is equal in two runs on the same subject, whatever their baselines."""


@dataclass(frozen=True)
class Contender:
    """A candidate that may be the next parent. Higher is better, in `score` and in `tasks`.

    `score` is its gain over the baseline in screening, and `tasks` its score on each task there.
    The scores of the `negated` tasks, where lower is better, have had their sign changed.
    `children` counts the proposals that have been made from it.
    """

    id: str
    score: float
    tasks: Mapping[str, float] = field(default_factory=dict)
    negated: frozenset[str] = frozenset()
    children: int = 0


@dataclass(frozen=True)
class ParentChoice:
    """One choice among `contenders`, which are oldest first, and never none.

    The run has had `proposals` so far, the last `proposals_in_round` of them in this round.
    Draw from `rng` alone, so that a seeded or resumed run makes the same choice.
    """

    contenders: Sequence[Contender]
    rng: Random
    options: SearchOptions = field(default_factory=SearchOptions)
    proposals: int = 0
    proposals_in_round: int = 0


class Frontier(Protocol):
    """A way to choose the candidate that the next proposal builds on."""

    def choose(self, choice: ParentChoice) -> str:
        """The id of one of the contenders."""
