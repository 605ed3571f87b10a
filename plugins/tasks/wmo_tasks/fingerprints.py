"""Say what the scores of audited tasks depend on: a world's labels, and the judges behind them."""

from collections.abc import Sequence
from contextlib import suppress

from wmo_core import Context, Fingerprints, Judge, UsageError, World
from wmo_tasks.audited_judge import AuditedJudge
from wmo_tasks.label_store import read_labels
from wmo_tasks.labels import RULES_JUDGE, JudgeRecord, Labels


class FingerprintedAuditedJudge(AuditedJudge):
    """An `AuditedJudge` that is `Fingerprinted`, for what the audit adds to the user's judges."""

    def __init__(self, context: Context, world: World | None, others: Sequence[str]) -> None:
        super().__init__(context, world, others)
        self._labels = read_labels(world) if world else Labels()

    def fingerprints(self) -> dict[str, str]:
        prints = Fingerprints(self._context)
        if self._labels.corrections:
            said = [one.model_dump(exclude={"at"}) for one in self._labels.corrections]
            prints.add("people's labels", said)
        if not self._labels.judges:
            return prints.result()
        prints.add("the world's labels", [_labels_in(one) for one in self._labels.judges.values()])
        if by_rules := self._labels.judges.get(RULES_JUDGE):
            prints.add("the audit's rules", [rule.model_dump() for rule in by_rules.rules])
            prints.add_model("judge", by_rules.model)
        for spec in [*(spec for spec in self._labels.judges if spec != RULES_JUDGE), "auto"]:
            with suppress(UsageError):  # one that has gone is an error only if a task needs it
                prints.add_created(Judge, spec)
        return prints.result()


def _labels_in(record: JudgeRecord) -> dict[str, object]:
    """Without the reasons, which a model words anew each time."""
    kept = {"score", "right_turns", "wrong_turn"}
    return {key: record.traces[key].model_dump(include=kept) for key in sorted(record.traces)}
