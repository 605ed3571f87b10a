"""A gate screens candidates cheaply, and proves one on data that the search did not steer by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from wmo_core import CandidateRecord, Outcome, Proof, Standing
from wmo_search.frontier import Node
from wmo_search.measure import Job


@dataclass(frozen=True)
class Fate:
    status: Literal["dropped", "promising"]
    reason: str
    gain: float | None = None


@dataclass(frozen=True)
class Trial:
    """A proof, with the two scores behind it. `why` gives its figures in words.

    `notes` are whole sentences that the verdict adds. It is not ahead if it only did less.
    """

    proof: Proof
    opponent: Standing
    challenger: Standing
    scored_on: str
    why: str
    notes: Sequence[str] = ()
    is_ahead: bool = True


class Gate(Protocol):
    @property
    def reserve(self) -> int:
        """The rollouts to hold back for the proof."""

    def study(self, parent: str) -> list[Outcome]:
        """A parent's outcomes, for proposers to read. A broken baseline is an error."""

    def shown(self, candidate: str) -> dict[str, float]:
        """The scores by task that proposers may know."""

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        """What a racing candidate plays up to this look, the first being 1."""

    def fate(self, record: CandidateRecord, look: int) -> Fate | None:
        """How its race ended, or None if it goes on."""

    def fault(self, candidate: str) -> str:
        """An error that rules it out whatever its scores, if it has had one."""

    def node(self, record: CandidateRecord) -> Node: ...

    def standing(self, candidate: str) -> tuple[Standing, str]:
        """A score before any proof, and the data behind it."""

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord: ...

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial | None:
        """The trial, or None where there is too little data to prove anything."""
