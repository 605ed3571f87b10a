"""Have the subject's kind keep a proven champion."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from wmo_core import Candidate, Subject, SubjectKind
from wmo_search.run import Run
from wmo_search.words import root_flag


@runtime_checkable
class ReplacingKind(Protocol):
    """A kind whose new champion takes the place of the one that it kept before."""

    def unbeaten(self, subject: Subject, beaten: Sequence[Candidate]) -> str | None:
        """The name of the champion that it keeps now, unless that is one of the `beaten`."""

    def command_to_compare(self, subject: Subject, old: str, new: str) -> str: ...


def keep_champion(run: Run, kind: SubjectKind, beaten: Sequence[Candidate]) -> None:
    """The verdict cautions if it takes the place of a champion that it never met."""
    old = kind.unbeaten(run.subject, beaten) if isinstance(kind, ReplacingKind) else None
    new = kind.keep(run.subject, run.champion)
    run.summary.saved_as = new
    if old and new and isinstance(kind, ReplacingKind):
        command = kind.command_to_compare(run.subject, old, new) + root_flag(run.context.root)
        run.plan.cautions.append(
            f"{new} is now the champion in place of {old}, but was never compared with it, and "
            f"may lack what that one mended. To settle it: {command}"
        )
