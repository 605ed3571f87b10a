"""Whether a run's verdict rests on a model judge, and what is known of that judge."""

from contextlib import suppress

from wmo_core import Audits, JudgeCheck, UsageError
from wmo_search.run import Run


def note_the_judge(run: Run) -> None:
    """Set the summary's `judge_check` or `unchecked_judge`, if a model judged any episode."""
    summary = run.summary
    receipts = run.ledger.receipts(run.id) if run.subject.tasks else []
    if any(receipt.role == "judge" for receipt in receipts):
        summary.judge_check = run.subject.judge_check or _check_with_the_agents_own_model(run)
        summary.unchecked_judge = summary.judge_check is None


def _check_with_the_agents_own_model(run: Run) -> JudgeCheck | None:
    """With no `--model`, the judge's model is known only once the tasks have been got ready."""
    subject, world = run.subject, run.subject.options.get("world")
    if subject.judge_model or not world or "agent" not in subject.options:
        return None
    with suppress(UsageError):  # the world may have gone since, and the verdict is paid for
        task_set = run.context.service(Audits).task_set(
            world,
            next((source for source in subject.task_sources if source.is_file()), None),
            judges=subject.options.get("judge") or (),
            real=True,
            judge_model=subject.models.get("agent"),
        )
        return task_set.judge_check
    return None
