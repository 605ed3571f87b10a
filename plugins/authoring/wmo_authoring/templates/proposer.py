"""Read how the parent did and suggest a change. wmo measures it, and keeps it only on proof."""

import re
from collections import Counter
from collections.abc import Iterator

from wmo_core import Candidate, Evidence, Proposal


class ReminderProposer:
    # To ask a metered model, add __init__(self, context), and call context.model().ask(PROMPT).
    # Keep the half for the subject that you want to improve, and delete the other.

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal]:
        if evidence.subject == "harness":
            yield from reminders(parent, evidence)
        elif evidence.subject == "repo":
            yield from caches(parent, evidence)


def reminders(parent: Candidate, evidence: Evidence) -> Iterator[Proposal]:
    """For a harness: remind the agent of each tool that it failed to call."""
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


def caches(parent: Candidate, evidence: Evidence) -> Iterator[Proposal]:
    """For a repository: cache each function that the benchmark or its profile names.

    That is right only for a pure function, so give the search a --gate that runs the tests.
    """
    tried = [record.metadata.get("cached") for record in evidence.earlier]
    named = set(re.findall(r"\w+", evidence.overview))
    for path in evidence.focus:  # the likeliest to matter come first
        source = parent.files[path] if path.endswith(".py") else ""
        for name in re.findall(r"^def (\w+)", source, re.MULTILINE):
            if name in named and [path, name] not in tried:
                cache = '@__import__("functools").cache'
                cached = re.sub(rf"^def {name}\b", rf"{cache}\n\g<0>", source, flags=re.MULTILINE)
                yield Proposal(
                    f"{name} repeats its work, and a cache will save that.",
                    {path: cached},
                    metadata={"cached": [path, name]},
                )
