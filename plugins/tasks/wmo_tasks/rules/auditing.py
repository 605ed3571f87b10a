"""Check a world's traces against its rules, suspects first, as far as the budget goes."""

from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

from wmo_core import Model, Trace, UsageError
from wmo_tasks.label_store import save_judgements
from wmo_tasks.labelling import Labeller
from wmo_tasks.labelling_pass import Auditor, LabellingPass
from wmo_tasks.labels import RULES_JUDGE, Judgement, JudgeRecord, Rule, model_name
from wmo_tasks.mining import Miner
from wmo_tasks.rules import rules_file
from wmo_tasks.rules.drawing import draw_rules
from wmo_tasks.rules.judge import RulesJudge
from wmo_tasks.traces import conversation

# A model that can judge none of this many traces is not paid to try the rest.
_PATIENCE = 8


def label_by_rules(auditor: Auditor, file: Path | None) -> None:
    """`file` is the user's own file of rules."""
    miner = auditor.miner
    model = auditor.context.model(auditor.model, role="judge")
    path = file or rules_file.path_of_rules(miner.info.folder)
    if not path.exists():
        _draw(auditor, model, path)
    record = _record(auditor, rules_file.read_rules(path))
    if file:
        rules_file.remember_path(miner.info.folder, file)
    waiting = auditor.chosen(unchecked(miner, record, auditor.model))
    _check(auditor, RulesJudge(model, record.rules), record, waiting)


def _draw(auditor: Auditor, model: Model, path: Path) -> None:
    with auditor.charging():
        drawn = draw_rules(model, auditor.miner.info)
    rules_file.write_rules(path, drawn.rules)
    auditor.context.say(f"Drew {len(drawn.rules):,} rules from the agent's prompt into {path}")
    for name in drawn.unfounded:
        auditor.context.say(f'Left out "{name}": the prompt and tools lack what it quotes.')


def _check(
    auditor: Auditor, judge: RulesJudge, record: JudgeRecord, traces: Sequence[Trace]
) -> None:
    basis = _basis(record, auditor.model)

    def check(trace: Trace) -> Judgement:
        judgement = judge.check(auditor.miner.base_task(trace), conversation(trace))
        return judgement.model_copy(update={"basis": basis})

    is_untried = not any(one.basis == basis for one in record.traces.values())
    one_pass = LabellingPass(auditor, RULES_JUDGE, record, replace=False)
    one_pass.run(check, traces, patience=_PATIENCE if is_untried else None)
    if traces and is_untried and not one_pass.scored:
        auditor.progress.failed_judges.append(RULES_JUDGE)


def _record(auditor: Auditor, rules: list[Rule]) -> JudgeRecord:
    """A new rule or model has every trace checked again. Until one is, its old judgement stands."""
    record = JudgeRecord(version=uuid4().hex, model=auditor.model, rules=rules)
    old = auditor.miner.labels.judges.get(RULES_JUDGE)
    if old is None:
        return record
    if {rule.assertion for rule in rules} <= {rule.assertion for rule in old.rules}:
        record.version = old.version
    if model_name(old.model) != model_name(auditor.model):
        record.model = old.model  # until the new one has shown that it can judge a trace
    record.traces = _under_new_names(old, rules)
    save_judgements(auditor.miner.world, RULES_JUDGE, record, record.traces, replace=True)
    return record


def _basis(record: JudgeRecord, model: str | None) -> str:
    return f"{record.version} {model_name(model)}"


def _under_new_names(old: JudgeRecord, rules: Sequence[Rule]) -> dict[str, Judgement]:
    """The old judgements, less those that cite a rule which has gone. A renamed one has not.

    The model names only one rule for a mistake, so such a trace cannot be taken to have passed.
    """
    by_assertion = {rule.assertion: rule.name for rule in rules}
    names = {
        one.name: by_assertion[one.assertion] for one in old.rules if one.assertion in by_assertion
    }
    names = {rule.name: rule.name for rule in rules} | names
    kept = {}
    for key, judgement in old.traces.items():
        if all(fault.name in names for fault in judgement.faults):
            faults = [one.model_copy(update={"name": names[one.name]}) for one in judgement.faults]
            kept[key] = judgement.model_copy(update={"faults": faults})
    return kept


def rules_were_edited(labeller: Labeller) -> bool:
    """Whether the file no longer holds the rules that labelled the traces."""
    record = labeller.labels.judges.get(RULES_JUDGE)
    path = rules_file.path_of_rules(labeller.info.folder)
    if record is None or not path.exists():
        return False
    try:
        return rules_file.read_rules(path) != record.rules
    except UsageError:  # it is being edited, and the next audit will say what is wrong
        return True


def unchecked(miner: Miner, record: JudgeRecord, model: str | None) -> list[Trace]:
    """The traces that the model has not checked against these rules."""
    waiting = []
    for trace in miner.traces:
        judgement = record.traces.get(miner.facts(trace).key)
        if judgement is None or judgement.basis != _basis(record, model):
            waiting.append(trace)
    return waiting
