"""The search: propose, race, and in the end prove one finalist."""

from pathlib import Path
from tempfile import TemporaryDirectory

from wmo_core import BudgetError, CandidateRecord, Harnesses, Worlds
from wmo_search import frontier, statistics, telling
from wmo_search.budget import Budget
from wmo_search.evidence import Library
from wmo_search.gates import Gate, Trial
from wmo_search.gates.repeats import RepeatGate, SingleRunGate
from wmo_search.gates.tasks import TaskGate
from wmo_search.measure import Measure
from wmo_search.proposing import Proposers
from wmo_search.run import PROOF_MARK, Run


class Loop:
    """Everything is read back from the ledger, so resuming a run is running it again."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.budget = Budget(run)
        self.proposers = Proposers(run)
        self.measure = Measure(run, self.budget)
        whole = SingleRunGate if run.options.deterministic else RepeatGate
        self.gate: Gate = (TaskGate if run.subject.tasks else whole)(run, self.measure)
        self.spent: BudgetError | None = None

    def go(self) -> None:
        run = self.run
        if not (run.plan.proving or run.plan.challenger) and (finalist := self.search()):
            run.plan.finalists.append(finalist.id)
            run.plan.proving = True
            run.save(plan=True)
        if run.plan.proving:
            self.prove(run.record(run.plan.finalists[-1]))
        elif self.spent and not run.plan.finalists:
            raise self.spent
        elif not run.summary.improved:
            run.summary.result = telling.nothing_found(run.summary)
        if run.summary.improved and run.subject.save_as and not run.summary.saved_as:
            run.summary.saved_as = self.save(run.subject.save_as)

    def save(self, name: str) -> str:
        """Keep the champion as a harness of this name, or as the prompt of this world."""
        run = self.run
        files = run.candidate(run.summary.champion.id).files
        if run.subject.kind != "prompt":
            return run.context.service(Harnesses).save(name, files)
        world, (path,) = run.context.service(Worlds).open(name, model=False), run.subject.targets
        world.save_prompt(files[path])
        return str(world.info.folder / path)

    def search(self) -> CandidateRecord | None:
        """The finalist, unless no new candidate is worth a proof."""
        run, finalist = self.run, None
        self.budget.reserved = self.gate.reserve
        try:
            with TemporaryDirectory(prefix="wmo-evidence-") as folder:
                library = Library(run, self.gate, Path(folder))
                self.gate.study(run.baseline)
                self.show_baseline()
                while run.having("pending") or self.propose(library):
                    self.race(run.having("pending"))
            if promising := self.promising():
                finalist = self.gate.finalist(promising)
        except BudgetError as error:
            self.spent = error
            run.context.say(f"The search stops here: {error}, but for what the proof needs.")
            contenders = self.promising() or run.having("pending")
            finalist = max(contenders, key=lambda record: record.gain or 0, default=None)
        finally:
            self.budget.reserved = 0
        return finalist if finalist and finalist.id not in run.plan.finalists else None

    def propose(self, library: Library) -> bool:
        """One round of proposals. False once the budget or the proposers have no more."""
        run, proposers = self.run, self.proposers
        round, before = run.records[-1].round + 1, len(run.records)
        while (wanted := min(proposers.room, run.options.batch + before - len(run.records))) > 0:
            nodes = self.promising() or [run.record(run.baseline)]
            nodes = [record for record in nodes if proposers.open_for(record.id)]
            if not nodes:
                break
            rng = run.rng("parent", len(run.records))
            parents = frontier.parents([self.gate.node(r) for r in nodes], run.options, rng)
            turn = (
                len(run.records) - 1
                if run.options.frontier == "top_k"
                else len(run.records) - before
            )
            parent = run.candidate(parents[turn % len(parents)])
            spec = frontier.proposer(proposers.open_for(parent.id), run.records, rng)
            evidence = library.evidence(parent, wanted)
            self.budget.allow(1)
            run.context.say(f"  asking {spec}", passing=True)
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
                    self.note_score(record)
                    self.show_baseline()
                    self.run.settle(record)
            racing = [record for record in racing if record.status == "pending"]

    def prove(self, finalist: CandidateRecord) -> None:
        """A finalist must beat the baseline, and the champion too if the run already has one."""
        run, summary = self.run, self.run.summary
        alpha = run.options.alpha
        if run.plan.challenger is None:
            alpha = statistics.share(alpha, len(run.plan.finalists) - 1)
        run.context.say(f"Putting {finalist.id} to the proof.")
        trial = self.gate.prove(finalist.id, summary.champion.id, alpha)
        if trial and trial.proof.proven and summary.improved:
            trial = self.gate.prove(finalist.id, run.baseline, alpha)
        if trial is None:
            summary.result = telling.unprovable(run) if not summary.improved else summary.result
        else:
            self.conclude(finalist, trial)
        run.plan.proving = False
        run.save(plan=True)
        if trial and trial.proof.proven:
            run.emit("champion_changed", champion=finalist)

    def conclude(self, finalist: CandidateRecord, trial: Trial) -> None:
        run, summary, proof = self.run, self.run.summary, trial.proof
        screening = finalist.reason.partition(PROOF_MARK)[0] or "not screened"
        finalist.reason = screening + PROOF_MARK + "failed: " * (proof.score is None) + trial.why
        lost = proof.gain <= 0 and not proof.saving
        finalist.status = (
            "champion" if proof.proven else "dropped" if proof.regression or lost else "promising"
        )
        if proof.proven and summary.improved:
            former = run.record(summary.champion.id)
            former.status = "promising"
            run.settle(former)
        run.settle(finalist)
        if proof.proven or not summary.improved:
            summary.proof, summary.improved, summary.saved_as = proof, proof.proven, None
            summary.baseline, summary.scored_on = trial.opponent, trial.scored_on
            summary.champion = trial.challenger if proof.proven else trial.opponent
            summary.result = telling.verdict(trial, finalist.status)

    def promising(self) -> list[CandidateRecord]:
        """Those that passed screening and may be built on."""
        passed = self.run.having("promising", "champion")
        return [record for record in passed if not record.pruned and record.gain is not None]

    def note_score(self, record: CandidateRecord) -> None:
        standing, summary = self.gate.standing(record.id)[0], self.run.summary
        record.score, record.interval = standing.score, standing.interval
        if record.parent:
            record.rollouts, record.usd = summary.rollouts, summary.bill.usd

    def show_baseline(self) -> None:
        run, summary = self.run, self.run.summary
        if summary.proof is None:
            summary.baseline, summary.scored_on = self.gate.standing(run.baseline)
            summary.champion = summary.baseline
            self.note_score(run.records[0])
            run.ledger.save_candidates(run.id, run.records[:1])
