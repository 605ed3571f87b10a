"""Say what the scores of audited tasks depend on: a world's labels, and the judges behind them."""

from collections.abc import Sequence
from contextlib import suppress

from wmo_core import Context, Fingerprints, Judge, UsageError, World
from wmo_tasks.audited_judge import AuditedJudge
from wmo_tasks.labels import JudgeRecord, Labels, read_labels


class FingerprintedAuditedJudge(AuditedJudge):
    """An `AuditedJudge` that is `Fingerprinted`, for what the audit adds to the user's judges."""

    def __init__(self, context: Context, world: World | None, others: Sequence[str]) -> None:
        super().__init__(context, world, others)
        self._labels = read_labels(world) if world else Labels()

    def fingerprints(self) -> dict[str, str]:
        prints = Fingerprints(self._context)
        if not self._labels.judges:
            return {}
        prints.add("the world's labels", [_labels_in(one) for one in self._labels.judges.values()])
        for spec in [*self._labels.judges, "auto"]:
            with suppress(UsageError):  # one that has gone is an error only if a task needs it
                prints.add_created(Judge, spec)
        return prints.result()


def _labels_in(record: JudgeRecord) -> dict[str, object]:
    """Without the reasons, which a model words anew each time."""
    return {key: one.model_dump(exclude={"reason"}) for key, one in record.traces.items()}
