"""Choose a few failures, and put them to a model beside the part that it is to rewrite."""

import json
from collections.abc import Sequence
from random import Random

from gepa.strategies.instruction_proposal import InstructionProposalSignature

from wmo_core import Evidence, Json, Outcome, Step, Task, tools_text
from wmo_gepa.parts import Part
from wmo_gepa.rewriting import fenced, prompt

_STEPS, _WIDTH, _AROUND, _ATTEMPTS = 12, 600, 4000, 8


def batch(evidence: Evidence, size: int, rng: Random) -> list[Outcome]:
    """Failures that the world could answer come first: the others may be the world's fault."""
    if evidence.subject == "repo":  # no score is full marks, so draw from the worst
        worst = sorted(evidence.outcomes, key=lambda outcome: _merit(outcome, evidence))
        pool = worst[: 2 * size]
    else:
        pool = evidence.failures or list(evidence.outcomes) * (not evidence.flawless)
    return sorted(rng.sample(pool, len(pool)), key=lambda outcome: outcome.unknown)[:size]


def _merit(outcome: Outcome, evidence: Evidence) -> tuple[bool, float]:
    sign = -1 if (outcome.metric or evidence.metric) == "min" else 1
    return outcome.error is None, sign * (outcome.score or 0)


def report(outcomes: Sequence[Outcome], evidence: Evidence) -> str:
    tasks = {task.task_id: task for task in evidence.tasks}
    # The renderer would expand a placeholder inside the text to rewrite, so it gets none.
    rendered = InstructionProposalSignature.prompt_renderer(
        {
            "current_instruction_doc": "",
            "dataset_with_feedback": [_record(o, tasks.get(o.task_id)) for o in outcomes],
            "prompt_template": "<curr_param><side_info>",
        }
    )
    return str(rendered).strip()


def request(part: Part, failures: str, evidence: Evidence) -> str:
    around = ""
    if part.before.strip() or part.after.strip():
        before, after = fenced(part.before[-_AROUND:]), fenced(part.after[:_AROUND])
        around = prompt("around", before=before, after=after)
    attempts = [
        f"- {record.status}: {_short(record.hypothesis, 200)} ({_short(record.reason, 200)})"
        for record in evidence.earlier[1:][-_ATTEMPTS:]
    ]
    return prompt(
        "reflect",
        goal=evidence.goal,
        about=prompt(evidence.subject, tools=_short(tools_text(evidence.tools), 6000) or "None."),
        path=part.path,
        text=fenced(part.text),
        around=around,
        failures=failures,
        attempts="\n".join(attempts) or "None.",
    )


def _record(outcome: Outcome, task: Task | None) -> Json:
    episode, history = outcome.episode, task.history[-4:] if task else []
    variables = task.variables if task else {}
    record = {
        "Variables": _short(", ".join(f"{name} = {value}" for name, value in variables.items())),
        "Earlier": "\n".join(f"{m.role}: {_short(m.content)}" for m in history if m.content),
        "Task": _short(task.instruction, 3 * _WIDTH) if task else outcome.task_id,
        "Calls": _calls(episode.steps) if episode else "",
        "Answer": _short(episode.answer, 2 * _WIDTH) if episode else "",
        "Result": f"error: {_short(outcome.error)}" if outcome.error else f"score {outcome.score}",
        "Feedback": _short(outcome.reason, 4 * _WIDTH),
    }
    return {heading: text for heading, text in record.items() if text}


def _calls(steps: Sequence[Step]) -> str:
    lines = [
        f"{step.action.name} {_short(json.dumps(step.action.arguments, ensure_ascii=False))}\n"
        f"-> ({step.observation.metadata.get('source', 'real')}) {_short(step.observation.content)}"
        for step in steps
    ]
    if len(lines) > _STEPS:
        lines[_STEPS // 2 : -_STEPS // 2] = [f"[{len(lines) - _STEPS} more calls]"]
    return "\n".join(lines)


def _short(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width // 2]} […] {text[-width // 2 :]}"
