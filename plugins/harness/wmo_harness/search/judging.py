"""Tell proposers how episodes are scored. A judge's own code is not shown: it may hold answers."""

import tomllib
from importlib.resources import files
from pathlib import PurePath

from wmo_core import Subject, Task

_SENTENCES = tomllib.loads(
    files("wmo_harness").joinpath("prompts", "judging.toml").read_text(encoding="utf-8")
)
_MOST_FINDINGS = 8


def how_it_is_judged(subject: Subject) -> str:
    if subject.benchmark != "world" or not subject.tasks:
        return ""
    judges = subject.options.get("judge") or subject.settings.get("judge under [benchmark.world]")
    names = [_name(spec) for spec in judges or ["auto"]]
    lines = []
    if others := [name for name in names if name != "auto"]:
        lines.append(_SENTENCES["judges"].format(names=", ".join(others)))
    checks = [_checks(task, names) for task in subject.tasks]
    for check in ("expected", "outputs", "gold", "audited", "must_act", "conversation"):
        if tasks := sum(check in own for own in checks):
            share = "Every task" if tasks == len(checks) else f"{tasks} of {len(checks)} tasks"
            lines.append(f"{share}: {_SENTENCES[check]}")
    if findings := dict.fromkeys(name for task in subject.tasks for name in task.findings):
        named = "; ".join(name[:200] for name in list(findings)[:_MOST_FINDINGS])
        lines.append(_SENTENCES["findings"].format(names=named))
    return "\n".join([_SENTENCES["opening"], *(f"- {line}" for line in lines)])


def _checks(task: Task, judges: list[str]) -> set[str]:
    """The names of the sentences that hold for a task."""
    by_calls = task.expected is not None and bool({"auto", "tool-calls"} & set(judges))
    holds = {
        "expected": by_calls,
        "outputs": task.outputs and (by_calls or "auto" in judges),
        "gold": task.gold and {"auto", "llm"} & set(judges),
        "audited": task.judges,
        "must_act": task.must_act,
        "conversation": task.conversation,
    }
    return {name for name, is_so in holds.items() if is_so}


def _name(spec: str) -> str:
    """A command line may hold a secret, and a whole path says nothing."""
    return "a command of the user's" if "command:" in spec else PurePath(spec).name
