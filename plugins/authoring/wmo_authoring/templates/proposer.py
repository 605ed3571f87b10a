"""Read the parent's failures and suggest a change. wmo measures it, and keeps it only on proof."""

from collections import Counter
from collections.abc import Iterator

from wmo_core import Candidate, Evidence, Proposal


class ReminderProposer:
    # To ask a metered model, add __init__(self, context), and call context.model().ask(PROMPT).

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal]:
        if evidence.subject != "harness":
            return
        expected = {task.task_id: task.expected or [] for task in evidence.tasks}
        missed: Counter[str] = Counter()
        for outcome in evidence.failures:
            steps = outcome.episode.steps if outcome.episode else []
            called = {step.action.name for step in steps}
            missed.update(c.name for c in expected.get(outcome.task_id, []) if c.name not in called)
        prompt = parent.files["SYSTEM.md"].rstrip()
        tried = {record.hypothesis for record in evidence.earlier}
        for tool, _ in missed.most_common():
            hypothesis = f"The agent forgets {tool}, and will call it if reminded."
            reminder = f"When a request needs {tool}, call it before you answer."
            if hypothesis not in tried and reminder not in prompt:
                yield Proposal(hypothesis, {"SYSTEM.md": f"{prompt}\n\n{reminder}\n"})
