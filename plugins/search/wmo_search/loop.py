"""The search: propose, race, and in the end prove one finalist."""

from dataclasses import dataclass

from wmo_core import BudgetError, CandidateRecord, SubjectKind
from wmo_search.admission import Admission
from wmo_search.gates.gate import Gate
from wmo_search.keeping import keep_champion
from wmo_search.proposing import Proposers
from wmo_search.round_evidence import RoundEvidence
from wmo_search.run import Run
from wmo_search.turns import Turns


@dataclass
class Loop:
    """Every step is read back from the ledger, so resuming a run is running it again."""

    run: Run
    kind: SubjectKind
    turns: Turns
    evidence: RoundEvidence
    proposers: Proposers
    admission: Admission
    gate: Gate

    def go(self) -> None:
        run = self.run
        if run.is_searching:  # a comparison has its finalist, as has a run resumed in its proof
            run.nominate(self.search())
        opponent = run.summary.champion.id
        if run.finalist:
            self.gate.prove(run.finalist)
        if run.has_champion_to_keep:
            keep_champion(run, self.kind, [run.candidate(run.baseline), run.candidate(opponent)])

    def search(self) -> CandidateRecord | None:
        """The best candidate, if any is worth a proof."""
        gate = self.gate
        try:
            with gate.holding_back_budget_for_the_proof():
                gate.measure_baseline()
                gate.race(self.run.unscreened)  # a resumed run may have some
                while candidates := self.propose_a_round():
                    gate.race(candidates)
                return gate.best()
        except BudgetError as spent:
            return gate.best_so_far(spent)

    def propose_a_round(self) -> list[CandidateRecord]:
        candidates: list[CandidateRecord] = []
        while turns := self.turns.after(candidates):  # the frontier picks each turn's parent
            for turn, proposal in self.proposers.ask(turns, self.evidence.about(turns)):
                candidates.append(self.admission.admit(proposal, turn))
        return candidates
