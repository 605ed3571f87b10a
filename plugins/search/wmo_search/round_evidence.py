"""The evidence for turns that are taken at the same time."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from wmo_core import Evidence, SubjectKind
from wmo_search.evidence import EvidenceFolder
from wmo_search.gates.protocols import Screening
from wmo_search.run import Run
from wmo_search.turns import Turn


class RoundEvidence:
    """A folder shows one parent, so there are as many as a round has had parents at once."""

    def __init__(self, run: Run, kind: SubjectKind, screening: Screening, home: Path) -> None:
        self._run, self._kind, self._screening, self._home = run, kind, screening, home
        self._folders: list[EvidenceFolder] = []

    def about(self, turns: Sequence[Turn]) -> list[Evidence]:
        """Each turn's own: no two have the same seed, or share a record that one could change."""
        run, by_parent = self._run, dict[str, Evidence]()
        slots, number = Counter[str](), len(run.records)
        evidence: list[Evidence] = []
        for turn in turns:
            if turn.parent.id not in by_parent:
                folder = self._folder(len(by_parent))
                by_parent[turn.parent.id] = folder.about(turn.parent, turn.wanted)
            shared = by_parent[turn.parent.id]
            own = replace(
                shared,
                earlier=deepcopy(shared.earlier) if evidence else shared.earlier,
                seed=run.rng("evidence", number).getrandbits(32),
                wanted=turn.wanted,
                slot=slots[turn.proposer],
            )
            evidence.append(own)
            slots[turn.proposer] += turn.wanted
            number += turn.wanted
        return evidence

    def _folder(self, number: int) -> EvidenceFolder:
        if number == len(self._folders):
            path = self._home / str(number + 1)
            self._folders.append(EvidenceFolder(self._run, self._kind, self._screening, path))
        return self._folders[number]
