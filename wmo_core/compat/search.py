"""The retired way to start a search, by parsed flags."""

from argparse import ArgumentParser, Namespace
from typing import Protocol

from wmo_core.data.runs import Candidate, Subject
from wmo_core.protocols.commands import Report


class Search(Protocol):
    """`Optimizer`, for a caller that has parsed flags in place of `SearchOptions`."""

    def configure(self, parser: ArgumentParser, *, proposing: bool = True) -> None:
        """Add the flags that all such commands share; those of proposers only if `proposing`."""

    def optimize(self, subject: Subject, args: Namespace) -> Report:
        """Search for a better candidate. The report's data is the run summary."""

    def prove(
        self, subject: Subject, challenger: Candidate, hypothesis: str, args: Namespace
    ) -> Report:
        """Put one candidate through the gate, with no search."""
