"""Load a judge that an audit uses."""

from wmo_core import Context, Judge, UsageError
from wmo_tasks.labels import RULES_JUDGE, JudgeRecord
from wmo_tasks.rules.judge import RulesJudge


def load_judge(context: Context, spec: str, record: JudgeRecord | None = None) -> Judge:
    """The rules are judged by the model that labelled the traces, and not by the agent's own."""
    if spec == RULES_JUDGE and record is not None:
        return RulesJudge(context.model(record.model, role="judge"), record.rules)
    try:
        return context.create(Judge, spec)
    except UsageError as error:
        if record is None:
            raise
        raise UsageError(
            f"{error} If an earlier audit used this judge and it has moved, drop it: "
            f"wmo audit --forget {spec}"
        ) from error
