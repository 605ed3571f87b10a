"""The search: propose, race, and in the end prove one finalist."""

from pathlib import Path
from tempfile import TemporaryDirectory

from wmo_core import BudgetError, CandidateRecord
from wmo_search import frontier, proving, telling
from wmo_search.budget import Budget
from wmo_search.evidence import Library
from wmo_search.gates import Gate
from wmo_search.gates.repeats import RepeatGate, SingleRunGate
from wmo_search.gates.tasks import TaskGate
from wmo_search.measure import Measure
from wmo_search.proposing import Proposers
from wmo_search.run import Run, passed_screening


class Loop:
    """Everything is read back from the ledger, so resuming a run is running it again."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.budget = Budget(run)
        self.proposers = Proposers(run)
        self.measure = Measure(run, self.budget)
        whole = SingleRunGate if run.options.deterministic else RepeatGate
        self.gate: Gate = (TaskGate if run.subject.tasks else whole)(run, self.measure)

    def go(self) -> None:
        run, plan = self.run, self.run.plan
        if not (plan.proving or plan.challenger):
            with self.budget.holding_back(self.gate.reserve):
                finalist = self.search()
            if finalist and finalist.id not in plan.finalists:
                plan.finalists, plan.proving = [*plan.finalists, finalist.id], True
                run.save(plan=True)
        if plan.proving:
            proving.prove(run, self.gate)
        proving.keep_champion(run)
        run.summary.result = telling.result(run.summary, plan.verdict)

    def search(self) -> CandidateRecord | None:
        """The finalist, if any candidate is worth a proof."""
        run = self.run
        try:
            with TemporaryDirectory(prefix="wmo-evidence-") as folder:
                library = Library(run, self.gate, Path(folder))
                self.gate.study(run.baseline)
                self.show_baseline()
                while run.having("pending") or self.propose(library):
                    self.race(run.having("pending"))
            return self.gate.finalist(best) if (best := self.promising()) else None
        except BudgetError:
            contenders = self.promising() or run.having("pending")
            if not (contenders or run.plan.finalists):
                raise
            run.context.say("The search stops here, to leave enough of the budget for the proof.")
            return max(contenders, key=lambda record: record.gain or 0, default=None)

    def propose(self, library: Library) -> bool:
        """One round of proposals. False once the budget or the proposers have no more."""
        run, proposers = self.run, self.proposers
        round, before = run.records[-1].round + 1, len(run.records)
        while (wanted := min(proposers.room, run.options.batch + before - len(run.records))) > 0:
            records = self.promising() or [run.record(run.baseline)]
            nodes = [self.gate.node(record) for record in records if proposers.open_for(record.id)]
            if not nodes:
                break
            rng = run.rng("parent", len(run.records))
            parents = frontier.parents(nodes, run.options, rng)
            turn = len(run.records) - (1 if run.options.frontier == "top_k" else before)
            parent = run.candidate(parents[turn % len(parents)])
            spec = frontier.proposer(proposers.open_for(parent.id), run.records, rng)
            evidence = library.evidence(parent, wanted)
            self.budget.allow(1)
            with self.budget.charging(None):
                proposers.ask(spec, parent, evidence, round)
        return len(run.records) > before

    def race(self, racing: list[CandidateRecord]) -> None:
        look = 0
        while racing:
            look += 1
            self.measure([job for record in racing for job in self.gate.jobs(record, look)])
            for record in racing:
                if fate := self.gate.fate(record, look):
                    self.run.reread()
                    record.status, record.reason, record.gain = fate.status, fate.reason, fate.gain
                    record.rollouts = self.run.summary.rollouts
                    record.usd = self.run.summary.bill.usd
                    self.note_score(record)
                    self.show_baseline()
                    self.run.settle(record)
            racing = [record for record in racing if record.status == "pending"]

    def promising(self) -> list[CandidateRecord]:
        """Those that passed screening, have not failed since, and may be built on."""
        for record in self.run.having("promising"):
            if fault := self.gate.fault(record.id):
                record.status, record.reason = "dropped", fault
                self.run.settle(record)
        passed = self.run.having("promising", "champion")
        if self.run.subject.tasks:  # a later proof uses the same test tasks, and not fresh runs
            passed = [record for record in self.run.records if passed_screening(record)]
        return [record for record in passed if not record.pruned and record.gain is not None]

    def note_score(self, record: CandidateRecord) -> None:
        standing = self.gate.standing(record.id)[0]
        record.score, record.interval = standing.score, standing.interval

    def show_baseline(self) -> None:
        run, summary = self.run, self.run.summary
        if summary.proof is None:
            summary.baseline, summary.scored_on = self.gate.standing(run.baseline)
            summary.champion = summary.baseline
            self.note_score(run.records[0])
            run.ledger.save_candidates(run.id, run.records[:1])
