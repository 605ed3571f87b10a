"""The end of a run: put its finalist to the proof, and keep a champion."""

from wmo_core import CandidateRecord, Harnesses, Worlds
from wmo_search import statistics, telling
from wmo_search.gates import Gate, Trial
from wmo_search.run import PROOF_MARK, Run


def prove(run: Run, gate: Gate) -> None:
    """A finalist must beat the baseline, and the champion too if the run already has one.

    The verdict is saved in the one write that ends the run. Until then, a resume reaches it again.
    """
    plan, summary, alpha = run.plan, run.summary, run.options.alpha
    finalist = run.record(plan.finalists[-1])
    if plan.challenger is None:
        alpha = statistics.share(alpha, len(plan.finalists) - 1)
    run.context.say(f"Putting {finalist.id} to the proof.")
    trial = gate.prove(finalist.id, summary.champion.id, alpha)
    if trial and trial.proof.proven and summary.improved:
        trial = gate.prove(finalist.id, run.baseline, alpha)
    if trial:
        _conclude(run, finalist, trial)
    elif not summary.improved:
        plan.verdict = telling.unprovable(run)
    plan.proving = False
    if trial and trial.proof.proven:
        run.emit("champion_changed", champion=finalist)


def keep_champion(run: Run) -> None:
    """Save a new champion as a harness, or as the prompt of its world."""
    summary, name = run.summary, run.subject.save_as
    if summary.saved_as or not (summary.improved and name):
        return
    files = run.candidate(summary.champion.id).files
    if run.subject.kind == "prompt":
        world, (path,) = run.context.service(Worlds).open(name, model=False), run.subject.targets
        world.save_prompt(files[path])
        summary.saved_as = str(world.info.folder / path)
    else:
        summary.saved_as = run.context.service(Harnesses).save(name, files)


def _conclude(run: Run, finalist: CandidateRecord, trial: Trial) -> None:
    summary, proof = run.summary, trial.proof
    screening = finalist.reason.partition(PROOF_MARK)[0] or "not screened"
    finalist.reason = screening + PROOF_MARK + "failed: " * (proof.score is None) + trial.why
    lost = proof.regression or (proof.gain <= 0 and not proof.saving) or not trial.is_ahead
    finalist.status = "champion" if proof.proven else "dropped" if lost else "promising"
    if proof.proven and summary.improved:
        former = run.record(summary.champion.id)
        former.status = "promising"
        run.settle(former)
    run.settle(finalist)
    if proof.proven or not summary.improved:
        run.plan.verdict = telling.verdict(trial, finalist.status, summary)
        summary.proof, summary.improved, summary.saved_as = proof, proof.proven, None
        summary.baseline, summary.scored_on = trial.opponent, trial.scored_on
        summary.champion = trial.challenger if proof.proven else trial.opponent
