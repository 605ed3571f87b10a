"""Tie a run to what measured it, so that outcomes from before and after a change never meet."""

from collections.abc import Mapping, Sequence

from wmo_core import Benchmark, Fingerprinted, Fingerprints, Standing, UsageError, fits
from wmo_search.plan import SCORED_BY_WMO, SCORING, EarlierConditions
from wmo_search.records import note_screening, passed_screening
from wmo_search.run import Run
from wmo_search.task_changes import require_the_same_tasks


def set_aside_if_outdated(run: Run, benchmarks: Sequence[Benchmark], saved: int) -> None:
    """Note what measures the run now. If something else did before, measuring starts afresh.

    `saved` counts the outcomes that the run has in the ledger. Nothing is saved here, so a
    `UsageError` leaves the run as it was.
    """
    plan = run.plan
    now = _fingerprints(run, benchmarks)
    _take_back_if_undone(run, now, saved)
    before = plan.fingerprints
    changed = _changed(before, now) if before else []
    require_the_same_tasks(run, is_resumed=bool(before))
    if saved > plan.outdated_outcomes:
        plan.before_the_change = None
        if changed and not _was_measured_by_another_release(run):
            plan.before_the_change = EarlierConditions(
                fingerprints=before, outdated_outcomes=plan.outdated_outcomes
            )
        if changed:
            _start_afresh(run, _listed(changed), saved)
        elif _was_measured_by_another_release(run):
            plan.outdated_outcomes = saved
            run.context.say(_another_release(run))
        elif not before and run.options.deterministic and not _is_a_chain_of_single_runs(run):
            _start_afresh(run, "the release of wmo", saved)  # its first runs may be of any day
    plan.fingerprints, plan.scoring = now, SCORING


def _take_back_if_undone(run: Run, now: Mapping[str, str], saved: int) -> None:
    """Outcomes that were set aside count again if the change is undone before it measured any."""
    plan, earlier = run.plan, run.plan.before_the_change
    if earlier and earlier.fingerprints == now and saved == plan.outdated_outcomes:
        plan.fingerprints, plan.outdated_outcomes = earlier.fingerprints, earlier.outdated_outcomes
        run.context.say("The change has been undone, so the outcomes from before it count again.")


def _fingerprints(run: Run, benchmarks: Sequence[Benchmark]) -> dict[str, str]:
    prints = Fingerprints(run.context)
    prints.add("the benchmark", run.subject.benchmark)
    for benchmark in {id(one): one for one in benchmarks}.values():
        prints.add_component(benchmark)
    if not all(fits(benchmark, Fingerprinted) for benchmark in benchmarks):
        prints.add_what_a_benchmark_is_offered(run.subject)
    return dict(prints.result())


def _changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names of what differs, or is there on only one side."""
    return [name for name in {**now, **before} if before.get(name) != now.get(name)]


def _listed(names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _was_measured_by_another_release(run: Run) -> bool:
    """A run with no fingerprints may have been measured with anything."""
    if run.subject.benchmark.rpartition("/")[2] in SCORED_BY_WMO and run.plan.scoring != SCORING:
        return True
    return bool(run.subject.tasks) and not run.plan.fingerprints


def _another_release(run: Run) -> str:
    text = (
        "Another release measured this run, and its worlds and judges may have differed. "
        "What the run still needs will be played again, on both sides."
    )
    if run.summary.proof:
        text += " Its verdict so far is about the conditions of that time."
    return text


def _start_afresh(run: Run, changed: str, saved: int) -> None:
    """Keep the candidates, and set aside every outcome and all that was concluded from them."""
    if _is_a_chain_of_single_runs(run):
        raise UsageError(
            f"changed since this run was last measured: {changed}. With --deterministic, its "
            "candidates build on each other's scores of that time. Undo the change, or start a "
            "new run."
        )
    run.context.say(
        f"Changed since this run was last measured: {changed}. Its "
        f"{saved - run.plan.outdated_outcomes:,} outcomes are set aside, and what it still needs "
        "will be measured again, on both sides."
    )
    run.plan.outdated_outcomes = saved
    _withdraw_the_verdict(run)
    _race_again(run, changed)


def _is_a_chain_of_single_runs(run: Run) -> bool:
    """That cannot be raced again: each is held against its parent's one run, which might fail."""
    alive = [one for one in run.records if passed_screening(one) or one.status == "pending"]
    return run.options.deterministic and any(one.parent != run.baseline for one in alive)


def _withdraw_the_verdict(run: Run) -> None:
    """An earlier finalist may go to a proof again. Its first one has still spent its share."""
    plan, summary = run.plan, run.summary
    if summary.improved:
        kept = f" It stays saved as {summary.saved_as}." if summary.saved_as else ""
        run.context.say(
            f"{summary.champion.id} was proven before that change, so it is no longer this run's "
            f"champion unless it is proven again.{kept}"
        )
    plan.verdict = ""
    plan.outdated_finalists = len(plan.finalists) - 1 if plan.proving else len(plan.finalists)
    summary.proof, summary.improved, summary.saved_as = None, False, None
    summary.baseline = summary.champion = Standing(id=run.baseline)
    summary.scored_on = ""


def _race_again(run: Run, changed: str) -> None:
    """Those that had passed screening must pass it anew. One that is in its proof goes on there."""
    for record in run.records:
        if passed_screening(record) and record is not run.finalist:
            record.status = "pending"
            record.gain = record.score = record.interval = None
            note_screening(record, f"not screened since {changed} changed")
