"""Start or resume a run, and see that however it ends, the ledger and the user are told."""

import secrets
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime
from typing import TypeAlias

from wmo_core import (
    BudgetError,
    Candidate,
    CandidateError,
    CandidateRecord,
    Candidates,
    Context,
    InfrastructureError,
    Json,
    Ledger,
    Report,
    RunSummary,
    Standing,
    Subject,
    Task,
    UsageError,
    WmoError,
    describe,
    measures_of,
)
from wmo_search import flags, splits, statistics, telling
from wmo_search.estimate import estimate
from wmo_search.loop import Loop
from wmo_search.plan import FORMAT, Options, Plan
from wmo_search.run import Run
from wmo_search.vetting import check_paths


class SearchService:
    Options: TypeAlias = Options

    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser, *, proposing: bool = True) -> None:
        if proposing:
            flags.add(parser, "the search", flags.PROPOSING)
        flags.add(parser, "budgets", flags.BUDGETS)
        flags.add(parser, "the proof", flags.PROVING + flags.OF_REPEATS)
        flags.add(parser, "running", flags.RUNNING)
        parser.add_argument("--dry-run", action="store_true", help="estimate the cost, and stop")

    def optimize(self, subject: Subject, args: Namespace, holdout: Sequence[Task] = ()) -> Report:
        options = self._options(subject, args)
        proposers = options.proposer or self._usual_proposers(subject, options)
        options.proposer = list(dict.fromkeys(map(flags.anchored, proposers)))
        plan = Plan(subject=subject, options=options)
        if subject.tasks:
            own = {task.task_id: task for task in subject.tasks}
            # Two files may number their tasks alike.
            holdout = [
                task.model_copy(update={"task_id": f"holdout/{task.task_id}"})
                if own.get(task.task_id, task) != task
                else task
                for task in holdout
            ]
            plan.subject = subject.model_copy(update={"tasks": [*subject.tasks, *holdout]})
            needed = statistics.groups_needed(statistics.share(options.alpha, 0), options.tolerance)
            plan.split = splits.split(subject.tasks, needed, holdout)
            if not plan.split.train:
                raise UsageError("every task is also held out. Give the search tasks of its own.")
            if options.max_tasks:
                plan.split = splits.sample(plan.split, options.max_tasks, needed)
        return self._start(self._new_run(plan), args)

    def prove(
        self,
        subject: Subject,
        challenger: Candidate,
        hypothesis: str,
        args: Namespace,
        challenger_options: Json | None = None,
    ) -> Report:
        options = self._options(subject, args)
        options.proposer, options.proposer_model = [], None
        test = splits.first(splits.groups(subject.tasks), options.max_tasks or len(subject.tasks))
        plan = Plan(subject=subject, options=options, split=splits.Split(test=test))
        if challenger.id == subject.baseline:  # each side's outcomes need an id of their own
            challenger = self._context.service(Candidates).commit(challenger, {}, hypothesis)
        plan.challenger, plan.challenger_options = challenger.id, challenger_options or {}
        plan.finalists, plan.proving = [challenger.id], True
        run = self._new_run(plan)
        record = CandidateRecord(id=challenger.id, parent=run.baseline, status="pending", round=1)
        record.hypothesis, record.tree = hypothesis, run.store.tree(challenger)
        try:
            if subject.targets or subject.protected:
                check_paths(subject, run.store.changed(run.candidate(run.baseline), challenger))
        except CandidateError as error:
            record.status, record.reason = "rejected", str(error)
            plan.finalists, plan.proving = [], False
        run.records.append(record)
        return self._start(run, args)

    def resume(self, name: str, args: Namespace) -> Report:
        ledger = self._context.service(Ledger)
        name = ledger.run(name).run
        with ledger.hold(name):
            summary, plan = ledger.run(name), load_plan(ledger, name)
            more = flags.given(args).keys() - flags.RUNNING
            if summary.status == "finished" and (plan.challenger or not more):
                self._context.say("This run has finished. A larger budget lets a search go on.")
                return telling.report(summary)
            plan.options = flags.over(plan.options, args)
            return self._drive(Run(self._context, summary, plan))

    def _options(self, subject: Subject, args: Namespace) -> Options:
        options = flags.over(self._context.options, args)
        if options.rng_seed is None:
            options.rng_seed = secrets.randbits(32)
        if options.objective == "cost" and not subject.tasks:
            raise UsageError(
                "--objective cost is for harnesses. Score the cost, with --metric min."
            )
        if subject.tasks and getattr(args, "deterministic", None):
            raise UsageError("--deterministic is for a command benchmark. Leave it out.")
        return options

    def _usual_proposers(self, subject: Subject, options: Options) -> list[str]:
        installed = [
            component.name for _, component in self._context.registry.components("proposer")
        ]
        model = (
            options.proposer_model or subject.models.get("proposer") or subject.models.get("agent")
        )
        hosted = model and (
            not model.startswith("local:") or subject.kind != "harness" or options.proposer_model
        )
        wanted = ["examples"] * (subject.kind == "harness") + ["gepa"] * bool(hosted)
        if usual := [name for name in wanted if name in installed]:
            return usual
        raise UsageError(
            'nothing would propose changes. Add --proposer "command:CMD", '
            "or --proposer-model PROVIDER:MODEL to let a model do it."
        )

    def _new_run(self, plan: Plan) -> Run:
        subject, store = plan.subject, self._context.service(Candidates)
        baseline = store.get(subject.baseline, subject.repository)
        record = CandidateRecord(id=baseline.id, status="baseline", tree=store.tree(baseline))
        summary = RunSummary(
            run=f"{datetime.now():%m%d}-{secrets.token_hex(3)}",
            subject=subject.kind,
            repository=subject.repository,
            metric=subject.metric,
            baseline=Standing(id=baseline.id),
            champion=Standing(id=baseline.id),
            candidates=[record],
            measures=measures_of(subject.tasks, own_checks=subject.own_checks),
        )
        return Run(self._context, summary, plan)

    def _start(self, run: Run, args: Namespace) -> Report:
        if warning := telling.too_few(run):
            self._context.say(f"warning: {warning}")
        if getattr(args, "dry_run", False):
            return estimate(run)
        with run.ledger.hold(run.id):
            return self._drive(run)

    def _drive(self, run: Run) -> Report:
        loop, summary, status = Loop(run), run.summary, 0  # a wrong name or key saves no run
        again = f"wmo runs resume {run.id}"
        with closing(loop.measure):
            summary.status, summary.result = "running", ""
            run.ledger.save_candidates(run.id, run.records)
            run.save(plan=True)
            sizes = [
                f"{len(splits.spread(groups))} {name}" for name, groups in run.plan.split if groups
            ]
            self._context.say(
                f"Run {run.id}" + (f", on {', '.join(sizes)} tasks." if sizes else ".")
            )
            try:
                run.emit("run_started")
                loop.go()
                summary.status = "finished"
            except BudgetError:
                summary.status, summary.result = "interrupted", telling.spent(run)
            except KeyboardInterrupt:
                summary.status, status = "interrupted", 130
                summary.result = f"Interrupted, with all finished work saved. Go on with: {again}"
            except Exception as error:
                if self._context.debug:
                    traceback.print_exc()
                summary.status = "failed"
                status = error.exit_status if isinstance(error, WmoError) else 1
                cause = str(error) if isinstance(error, WmoError) else describe(error)
                if summary.repository and summary.baseline.score is None:
                    again = "a new run"  # a resumed run keeps its commit and options
                summary.result = f"{cause}\nOnce that is mended, go on with: {again}"
            # A ledger that has just failed may fail again; the first cause is the one to tell.
            with suppress(*[InfrastructureError] * bool(status)):
                loop.show_baseline()
                run.save(plan=True)
                run.reread()
        run.emit("run_finished")
        if summary.status == "failed":
            self._context.say(f"error: {summary.result}")
            return Report(summary.model_dump(mode="json"), "", status)
        return telling.report(summary, status)


def load_plan(ledger: Ledger, run: str) -> Plan:
    saved = ledger.plan(run)
    if saved.get("format", 0) > FORMAT:
        raise UsageError(f"the run {run} was made by a newer wmo. Upgrade this one.")
    return Plan.model_validate(saved)
