"""The `Optimizer` service: start, estimate, add to or resume a run."""

import secrets
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from wmo_core import (
    Challenger,
    Context,
    Estimate,
    Frontier,
    Ledger,
    Proposal,
    QueueingLedger,
    RunSummary,
    SearchOptions,
    Subject,
    UsageError,
    fits,
)
from wmo_search import planning, reports, sentences, snapshots, trying
from wmo_search.driving import drive, search_and_prove
from wmo_search.estimate import estimate
from wmo_search.plan import BUDGETS, RUNNING, Plan
from wmo_search.run import Run


class SearchOptimizer:
    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def defaults(self) -> SearchOptions:
        return self._context.settings.options("service", "search", SearchOptions, {})

    def optimize(self, subject: Subject, options: SearchOptions) -> RunSummary:
        return _start(self._new_run(subject, options, None))

    def prove(self, subject: Subject, challenger: Challenger, options: SearchOptions) -> RunSummary:
        return _start(self._new_run(subject, options, challenger))

    def estimate(
        self, subject: Subject, options: SearchOptions, challenger: Challenger | None = None
    ) -> Estimate:
        return estimate(self._new_run(subject, options, challenger))

    def resume(self, run: str, options: SearchOptions) -> RunSummary:
        changed = options.model_fields_set - set(RUNNING)
        if fixed := changed - {"max_candidates", "max_pairs", *BUDGETS}:
            raise UsageError(f"a run keeps its {min(fixed)}. To change that, start a new one.")
        ledger = self._context.service(Ledger)
        found = ledger.run(run)
        with self.turn() if found.named else nullcontext(), ledger.hold(found.run):
            summary, plan = ledger.run(found.run), Plan.load(ledger, found.run)
            if "max_pairs" in changed:
                trying.require_that_pairs_may_change(summary, plan, options.max_pairs)
            can_go_further = plan.has_new_tries or (changed and not plan.challenger)
            is_over = summary.status == "finished" and not can_go_further
            stored = Run(self._context, summary, plan)
            if summary.required or not is_over:
                snapshots.require_the_same_settings(stored)
            snapshots.check_the_sides(stored)
            if is_over:
                self._context.say(sentences.has_finished(stored))
                return summary
            plan.options, summary.tried = options.over(plan.options), None
            work = trying.prove_the_best if summary.named else search_and_prove
            return drive(Run(self._context, summary, plan), work)

    def turn(self) -> AbstractContextManager[None]:
        ledger = self._context.service(Ledger)
        if not fits(ledger, QueueingLedger):
            return nullcontext()  # `hold` then refuses a second process
        say = self._context.say
        return ledger.turn(partial(say, "Waiting for another process to finish measuring."))

    def named(self, name: str) -> RunSummary | None:
        return trying.find(self._context.service(Ledger), name)

    def add(
        self, name: str, subject: Subject, parent: str, proposal: Proposal, options: SearchOptions
    ) -> RunSummary:
        ledger = self._context.service(Ledger)
        summary = self.named(name)
        with ledger.hold(name):
            if summary:
                plan = Plan.load(ledger, name)
                plan.options, summary.tried = trying.changed_options(plan.options, options), None
                run = Run(self._context, summary, plan)
                snapshots.require_the_same_settings(run)
            else:
                run = self._new_run(subject, options, None, name)
            trying.require_a_parent(run, parent)
            return drive(run, partial(trying.screen, parent, proposal))

    def describe(self, result: RunSummary | Estimate) -> str:
        if isinstance(result, Estimate):
            return reports.of_estimate(result)
        return reports.of_run(result, self._context.root)

    def _new_run(
        self, subject: Subject, given: SearchOptions, challenger: Challenger | None, name: str = ""
    ) -> Run:
        options = given.over(self.defaults)
        if options.rng_seed is None:
            options.rng_seed = secrets.randbits(32)
        if options.objective == "cost" and not subject.tasks:
            raise UsageError("--objective cost needs tasks. Score the cost, with --metric min.")
        if given.deterministic and subject.tasks:
            raise UsageError("--deterministic is for a command benchmark. Leave it out.")
        self._context.create(Frontier, options.frontier)  # a dry run refuses a wrong name too
        if challenger:
            run = planning.new_proof(self._context, subject, challenger, options)
        elif name:
            run = planning.new_named(self._context, name, subject, options)
        else:
            run = planning.new_search(self._context, subject, options)
        snapshots.take(run, given)
        for caution in run.plan.cautions:
            self._context.log.warning(caution)
        if left_out := sentences.left_out(run):
            self._context.say(left_out)
        if warning := sentences.too_few(run):
            self._context.say(f"warning: {warning}")
        return run


def _start(run: Run) -> RunSummary:
    with run.ledger.hold(run.id):
        return drive(run)
