"""Score an episode from 0 to 1. Give `Verdict(score=None, reason=...)` when you cannot judge."""

from pydantic import BaseModel, Field

from wmo_core import Context, Episode, Task, Verdict


class BrevityJudge:
    class Options(BaseModel):
        max_words: int = Field(default=60, ge=1, description="The longest answer that passes.")

    def __init__(self, context: Context) -> None:
        # To ask a metered model, keep the context, and call context.model().ask(PROMPT).
        self.max_words: int = context.options.max_words

    def judge(self, task: Task, episode: Episode) -> Verdict:
        words = len(episode.answer.split())
        reason = f"the answer has {words} words, and should have 1 to {self.max_words}"
        criteria: dict[str, float] = {"answers": words > 0, "is brief": words <= self.max_words}
        return Verdict(score=float(0 < words <= self.max_words), reason=reason, criteria=criteria)
