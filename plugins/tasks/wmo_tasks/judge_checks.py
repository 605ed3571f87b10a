"""The traces that a judge can be checked against, and whether a run's judges have been."""

from collections.abc import Iterator, Sequence

from wmo_core import CheckCase, JudgeCheck, Task, Trace, Verdict, World, anchored, steps_in
from wmo_tasks.label_store import read_labels, save_check
from wmo_tasks.labels import (
    RULES_JUDGE,
    CheckRecord,
    Judgement,
    Labels,
    model_name,
    short_name,
    version_of,
)
from wmo_tasks.mining import Miner
from wmo_tasks.traces import conversation
from wmo_tasks.whole_conversation import whole_conversation

# The name of a check of the audit's judges. They label together, so they are checked together.
_THE_AUDIT = ""
_CALL_NO_MODEL = {"tool-calls", "match"}


def check_cases(miner: Miner) -> Iterator[CheckCase]:
    for trace in miner.traces:
        decision = miner.decision(miner.facts(trace))
        if decision.by not in ("person", "reward"):
            continue
        messages = conversation(trace)
        base = miner.base_task(trace, audited=True)
        task, episode = whole_conversation(base, messages, steps_in(messages))
        passed, by_person = decision.label == "passed", decision.by == "person"
        yield CheckCase(trace, task, episode, passed, by_person, _audits_verdict(miner, trace))


def keep_check(world: World, specs: Sequence[str], model: str | None, check: JudgeCheck) -> None:
    """With no `specs`, it is a check of the audit's judges."""
    if specs:
        record = CheckRecord(version=_version_of_files(specs), model=model, check=check)
    else:
        labels = read_labels(world, judgements=False)
        models = [one.model for spec, one in labels.judges.items() if spec != RULES_JUDGE]
        record = CheckRecord(
            version=_version_of_the_audit(labels),
            model=next(filter(None, models), None),
            check=check,
        )
    save_check(world, _name_of(specs), record)


def check_of_judges(
    labels: Labels, tasks: Sequence[Task], given: Sequence[str], judge_model: str | None
) -> JudgeCheck | None:
    """The worst check of the judges that may call a model for these tasks, if each has one."""

    def check_of(specs: Sequence[str]) -> JudgeCheck | None:
        record = labels.checks.get(_name_of(specs))
        version = _version_of_files(specs) if specs else _version_of_the_audit(labels)
        if record is None or record.version != version:
            return None
        is_that_model = not record.model or model_name(record.model) == model_name(judge_model)
        return record.check if is_that_model else None

    used = {spec for task in tasks for spec in task.judges}
    own = [spec for spec in given if spec not in {"auto", *_CALL_NO_MODEL}]
    checks = []
    if by_model := [spec for spec in used if spec in labels.judges and _is_a_model(labels, spec)]:
        checks.append(check_of(()) or check_of(by_model))
    if own := [spec for spec in own if anchored(spec) not in used]:
        checks.append(check_of(given) or check_of(own))
    if any(task.gold and (task.is_audited or not given or "auto" in given) for task in tasks):
        checks.append(check_of(["auto"]) or check_of(["llm"]))
    found = [check for check in checks if check is not None]
    if not found or len(found) < len(checks):
        return None
    return min(found, key=lambda check: check.agree / check.traces)


def _audits_verdict(miner: Miner, trace: Trace) -> Verdict | None:
    if not miner.labels.judges:
        return None
    judgements = miner.labels.judgements_of(miner.facts(trace))
    failing: list[Judgement] = [one for one in judgements.values() if one.score != 1]
    if failing:
        return Verdict(score=0.0, reason="; ".join(map(_why, failing)))
    if waiting := [short_name(spec) for spec in miner.labels.judges if spec not in judgements]:
        return Verdict(score=None, reason=f"{waiting[0]} has not labelled it. Run: wmo audit")
    return Verdict(score=1.0, reason="; ".join(one.reason for one in judgements.values()))


def _why(judgement: Judgement) -> str:
    return judgement.reason or ", ".join(fault.name for fault in judgement.faults)


def _is_a_model(labels: Labels, spec: str) -> bool:
    return labels.judges[spec].model is not None


def _name_of(specs: Sequence[str]) -> str:
    return "\n".join(sorted(map(anchored, specs))) or _THE_AUDIT


def _version_of_files(specs: Sequence[str]) -> str:
    return " ".join(version_of(spec) for spec in sorted(map(anchored, specs)))


def _version_of_the_audit(labels: Labels) -> str:
    """It changes with the judges, their files, the rules and the models that gave the labels."""
    parts = [
        f"{spec} {record.version} {version_of(spec)} {len(record.rules)} {model_name(record.model)}"
        for spec, record in labels.judges.items()
    ]
    return "\n".join(parts)
