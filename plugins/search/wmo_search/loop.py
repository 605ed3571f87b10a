"""The search: propose, race, and in the end prove one finalist."""

from dataclasses import dataclass

from wmo_core import CandidateRecord, SubjectKind
from wmo_search.admission import Admission
from wmo_search.evidence import EvidenceFolder
from wmo_search.gates.gate import Gate
from wmo_search.proposing import Proposers
from wmo_search.run import Run
from wmo_search.turns import Turns


@dataclass
class Loop:
    """Every step is read back from the ledger, so resuming a run is running it again."""

    run: Run
    kind: SubjectKind
    turns: Turns
    evidence: EvidenceFolder
    proposers: Proposers
    admission: Admission
    gate: Gate

    def go(self) -> None:
        run, gate = self.run, self.gate
        if run.is_searching:
            with gate.leaving_budget_for_the_proof():
                gate.measure_baseline()
                while candidates := run.having("pending") or self.propose():
                    gate.race(candidates)
                gate.choose_finalist()
        if run.plan.proving:
            gate.prove_finalist()
        if run.has_champion_to_keep:
            run.summary.saved_as = self.kind.keep(run.subject, run.champion)

    def propose(self) -> list[CandidateRecord]:
        """One round of candidates. There are none once the budget or the ideas have run out."""
        candidates = []
        for turn in self.turns.of_next_round():  # the frontier picks each turn's parent
            evidence = self.evidence.about(turn.parent, turn.wanted)
            for proposal in self.proposers.ask(turn, evidence):
                candidates.append(self.admission.admit(proposal, turn))
        return candidates
