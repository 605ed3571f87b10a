"""How a page reaches a world's traces, findings and labels."""

from typing import Protocol

from wmo_core.data.reviews import PersonLabel, TraceList, TraceQuery, TraceReview
from wmo_core.protocols import provided_by


@provided_by("tasks")
class Reviews(Protocol):
    """Each method answers at once. A large world is read in the background, as `pending` says."""

    def findings(self, world: str, suspects: int) -> TraceList:
        """The findings with their examples, and as rows so many top suspects that have no label."""

    def traces(self, world: str, query: TraceQuery, skip: int, limit: int) -> TraceList: ...

    def trace(
        self, world: str, trace_id: str, number: int | None, query: TraceQuery
    ) -> TraceReview | None:
        """The trace of this id, or None if it may yet be read. `number` picks among namesakes."""

    def label(self, world: str, trace_id: str, key: str, label: PersonLabel, seen: int) -> int:
        """Add a label to the trace of this `TraceReview.key`, and count those that it now has.

        Its author has `seen` so many of `TraceReview.labels`. If it agrees with a later one, it
        keeps the note, calls and step of that one, unless it gives its own.

        A label that cannot be used is a `UsageError`, and changes nothing.
        """
