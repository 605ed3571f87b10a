"""Draw a lesson from an agent's failures."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from wmo_core import Component, hookimpl

if TYPE_CHECKING:  # the data types bring pydantic with them, which would slow `wmo --help`
    from wmo_core import CandidateRecord

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    target = "wmo_lessons.proposer:LessonsProposer"
    return [Component("lessons", target, "Add a lesson that a model draws from failures.")]


@hookimpl
def wmo_champion_changed(champion: CandidateRecord) -> None:
    if champion.proposer.startswith("lessons"):
        print(f"A lesson held up on unseen tasks: {champion.hypothesis!r}", file=sys.stderr)
