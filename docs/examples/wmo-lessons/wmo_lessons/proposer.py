"""Ask a model what a few failures have in common, and add its answer to the prompt."""

import random
from importlib.resources import files
from string import Template

from pydantic import BaseModel, Field

from wmo_core import Candidate, Context, Evidence, Outcome, Proposal

PROMPT = Template((files("wmo_lessons") / "lesson.md").read_text(encoding="utf-8"))


class LessonsProposer:
    class Options(BaseModel):
        failures: int = Field(default=3, ge=1, description="How many failures the model reads.")

    def __init__(self, context: Context) -> None:
        self.context = context

    def propose(self, parent: Candidate, evidence: Evidence) -> Proposal | None:
        failures = evidence.failures
        if evidence.subject != "harness" or not failures:
            return None
        count = min(len(failures), self.context.options.failures)
        shown = random.Random(evidence.seed).sample(failures, count)
        instructions = parent.files["SYSTEM.md"].rstrip()
        tried = [record.hypothesis for record in evidence.earlier if record.parent]
        question = PROMPT.substitute(
            instructions=instructions,
            failures="\n\n".join(_told(outcome, evidence) for outcome in shown),
            tried="\n".join(tried) or "None.",
        )
        model = self.context.model(self.context.arg or None)
        lesson = " ".join(model.ask(question, max_tokens=1000).split())
        if not lesson or lesson in instructions or lesson in tried:
            return None
        return Proposal(lesson, {"SYSTEM.md": f"{instructions}\n{lesson}\n"})


def _told(outcome: Outcome, evidence: Evidence) -> str:
    asked = next(task.instruction for task in evidence.tasks if task.task_id == outcome.task_id)
    answer = outcome.episode.answer if outcome.episode else ""
    return f"User: {asked}\nAgent: {answer}\nFault: {outcome.error or outcome.reason}"
