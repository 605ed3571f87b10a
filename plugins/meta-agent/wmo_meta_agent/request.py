"""What the meta agent is told."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template

from wmo_core import Evidence
from wmo_meta_agent.deltas import FilesParent, HarnessParent

NOTES = "notes.md"
_MOST_DOUBTS = 20


def prompt(name: str, /, **values: str) -> str:
    text = (files(__package__) / f"prompts/{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()


def request(
    evidence: Evidence, guide: str, parent: HarnessParent | FilesParent, paths: Sequence[str]
) -> str:
    lines = [f"{name} {json.dumps(about)}" for name, about in parent.surfaces().items()]
    if unlisted := parent.unlisted():
        lines.append(f"\nOther files that may change: {unlisted}.")
    if evidence.links:
        lines.append(f"\n{prompt('links', links=', '.join(evidence.links))}")
    return prompt(
        "request",
        brief=evidence.brief.strip(),
        guide=guide,
        doubts=_doubts(evidence),
        parent=prompt(f"parent-{parent.form}", surfaces="\n".join(lines)),
        form=prompt(f"form-{parent.form}"),
        paths="\n".join(f"- {path}" for path in paths),
        notes=NOTES,
    )


def repair(request: str, faults: Mapping[str, str]) -> str:
    listed = "\n".join(f"- {path}: {fault}" for path, fault in faults.items())
    return prompt("repair", request=request, faults=listed)


def _doubts(evidence: Evidence) -> str:
    """The failures in which a step was guessed or went unanswered."""
    lines = []
    for outcome in evidence.failures:
        steps = outcome.episode.steps if outcome.episode else []
        rungs = Counter(step.observation.metadata.get("source") for step in steps)
        counts = [f"{rungs[rung]} {rung}" for rung in ("model", "unknown") if rungs[rung]]
        if counts:
            lines.append(f"- {outcome.task_id}: {' and '.join(counts)} of {len(steps)} steps")
    if not lines:
        return ""
    section = prompt("doubts", failures="\n".join(lines[:_MOST_DOUBTS]))
    return f"\n{section}\n"
