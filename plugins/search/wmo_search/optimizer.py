"""The `Optimizer` service: start, estimate or resume a run."""

import secrets

from wmo_core import (
    Challenger,
    Context,
    Estimate,
    Frontier,
    Ledger,
    RunSummary,
    SearchOptions,
    Subject,
    UsageError,
)
from wmo_search import planning, reports, sentences, snapshots
from wmo_search.driving import drive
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
        if fixed := changed - {"max_candidates", *BUDGETS}:
            raise UsageError(f"a run keeps its {min(fixed)}. To change that, start a new one.")
        ledger = self._context.service(Ledger)
        run = ledger.run(run).run
        with ledger.hold(run):
            summary, plan = ledger.run(run), Plan.load(ledger, run)
            can_go_further = changed and not plan.challenger
            is_over = summary.status == "finished" and not can_go_further
            stored = Run(self._context, summary, plan)
            if summary.required or not is_over:
                snapshots.require_the_same_settings(stored)
            snapshots.check_the_sides(stored)
            if is_over:
                self._context.say("This run has finished. A larger budget lets a search go on.")
                return summary
            plan.options = options.over(plan.options)
            return drive(Run(self._context, summary, plan))

    def describe(self, result: RunSummary | Estimate) -> str:
        if isinstance(result, Estimate):
            return reports.of_estimate(result)
        return reports.of_run(result, self._context.root)

    def _new_run(
        self, subject: Subject, given: SearchOptions, challenger: Challenger | None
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
