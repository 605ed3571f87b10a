"""Turn a subject and its options into a new run, which is not yet saved."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from wmo_core import (
    CandidateError,
    CandidateRecord,
    Candidates,
    Challenger,
    Context,
    RunSummary,
    SearchOptions,
    Standing,
    Subject,
    Task,
    UsageError,
    anchored,
    measures_of,
)
from wmo_search import splits, statistics
from wmo_search.account import Account
from wmo_search.admission import check_paths
from wmo_search.kinds import kind_of
from wmo_search.plan import SCORING, LeftOut, Plan, aimed_tasks
from wmo_search.records import headline, note_screening
from wmo_search.run import Run
from wmo_search.unseen import refuse_hidden_losses, unseen_groups


def new_search(context: Context, subject: Subject, options: SearchOptions) -> Run:
    proposers = options.proposer or _usual_proposers(context, subject, options)
    options.proposer = list(dict.fromkeys(map(anchored, proposers)))
    options.frontier = anchored(options.frontier)
    plan = Plan(subject=subject, options=options)
    if subject.tasks:
        holdout = _with_ids_of_their_own(subject.holdout, subject.tasks)
        every_task = [*subject.tasks, *holdout]
        plan.subject = subject.model_copy(update={"tasks": every_task, "holdout": []})
        steered = set() if holdout else Account.read(context).steered(subject.tasks)
        plan.split = _split(subject.tasks, holdout, steered, aimed_tasks(plan.subject), options)
        plan.left_out = LeftOut(steered=len(steered))
        plan.chooses_repeats = "k" not in options.model_fields_set
    return _new_run(context, plan)


def new_named(context: Context, name: str, subject: Subject, options: SearchOptions) -> Run:
    """A search with no proposers, whose id is its name."""
    if subject.tasks:
        raise UsageError("a named run needs a command benchmark, and this subject has tasks.")
    options.proposer, options.proposer_model = [], None
    options.frontier = anchored(options.frontier)
    return _new_run(context, Plan(subject=subject, options=options), name)


def new_proof(
    context: Context, subject: Subject, challenger: Challenger, options: SearchOptions
) -> Run:
    """With no search to steer, every task that neither side has seen is test data."""
    store = context.service(Candidates)
    if challenger.candidate.id == subject.baseline:  # each side's outcomes need an id of their own
        same_files = store.commit(challenger.candidate, {}, challenger.hypothesis)
        challenger = replace(challenger, candidate=same_files)
    candidate = challenger.candidate
    options.proposer, options.proposer_model = [], None
    unseen, left_out = unseen_groups(context, subject, challenger)
    if challenger.required == "no-worse":
        refuse_hidden_losses(subject, left_out, options.margin)
    most, needed = options.max_tasks or len(subject.tasks), statistics.groups_needed(options.alpha)
    test = splits.first(unseen, most, aimed_tasks(subject), fewest=needed)
    plan = Plan(
        subject=subject,
        options=options,
        split=splits.Split(test=test),
        challenger=candidate.id,
        challenger_options=challenger.options,
        left_out=left_out,
        cautions=list(challenger.cautions),
        accepts_a_loss=challenger.required == "no-worse" and "margin" in options.model_fields_set,
    )
    run = _new_run(context, plan)
    run.summary.required, run.summary.left_out = (
        challenger.required,
        left_out.held + left_out.steered,
    )
    if challenger.name:
        run.summary.names[candidate.id] = headline(challenger.name)
    record = CandidateRecord(
        id=candidate.id,
        parent=run.baseline,
        status="pending",
        round=1,
        hypothesis=challenger.hypothesis,
        tree=store.tree(candidate),
    )
    run.records.append(record)
    try:
        if subject.targets or subject.protected:
            check_paths(subject, store.changed(run.candidate(run.baseline), candidate))
    except CandidateError as error:
        record.status = "rejected"
        note_screening(record, str(error))
    else:
        plan.finalists, plan.proving = [candidate.id], True
    return run


def _usual_proposers(context: Context, subject: Subject, options: SearchOptions) -> list[str]:
    wanted = kind_of(context, subject).usual_proposers(subject, options)
    installed = [spec for spec in wanted if ":" in spec or context.registry.has("proposer", spec)]
    if not installed:
        raise UsageError(
            'nothing would propose changes. Add --proposer "command:CMD", '
            "or --proposer-model PROVIDER:MODEL to let a model do it."
        )
    return installed


def _with_ids_of_their_own(holdout: Sequence[Task], tasks: Sequence[Task]) -> list[Task]:
    """Two files may number their tasks alike."""
    by_id = {task.task_id: task for task in tasks}
    renamed = []
    for task in holdout:
        if task.task_id in by_id and by_id[task.task_id] != task:
            task = task.model_copy(update={"task_id": f"holdout/{task.task_id}"})
        renamed.append(task)
    return renamed


def _split(
    tasks: Sequence[Task],
    holdout: Sequence[Task],
    steered: set[str],
    aimed: frozenset[str],
    options: SearchOptions,
) -> splits.Split:
    needed = statistics.groups_needed(statistics.share(options.alpha, 0), options.tolerance)
    split = splits.split(tasks, needed, holdout, steered, aimed)
    if not split.train:
        raise UsageError("every task is also held out. Give the search tasks of its own.")
    if options.max_tasks:
        split = splits.sample(split, options.max_tasks, needed, aimed)
    if aimed:  # the test keeps its random order, since a proof may stop early
        split.train = splits.alternating(split.train, aimed)
        split.validation = splits.alternating(split.validation, aimed)
    return split


def _new_run(context: Context, plan: Plan, name: str = "") -> Run:
    subject, store = plan.subject, context.service(Candidates)
    if subject.finding and not aimed_tasks(subject):
        raise UsageError(f'no task has the finding "{subject.finding}". wmo audit lists them.')
    plan.scoring = SCORING
    baseline = store.get(subject.baseline, subject.repository)
    summary = RunSummary(
        run=name or f"{datetime.now():%m%d}-{secrets.token_hex(3)}",
        named=bool(name),
        subject=subject.kind,
        repository=subject.repository,
        metric=subject.metric,
        baseline=Standing(id=baseline.id),
        champion=Standing(id=baseline.id),
        candidates=[CandidateRecord(id=baseline.id, status="baseline", tree=store.tree(baseline))],
        measures=measures_of(subject.tasks, own_checks=subject.own_checks),
        names={baseline.id: headline(subject.name)} if subject.name else {},
        finding=subject.finding,
    )
    return Run(context, summary, plan)
