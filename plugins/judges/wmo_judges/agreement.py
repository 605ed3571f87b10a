"""How far a judge's verdicts agree with what is known of the traces."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from wmo_core import CheckCase, JudgeCheck, Report, Verdict

SHOWN = 20
# With fewer of either label than this, the share says little of how the judge treats that kind.
ENOUGH_OF_EACH = 5


class Comparison(BaseModel):
    """What the judge said of one trace, beside a person's label or its recorded reward."""

    trace: str
    reward: float | None
    successful: bool
    by_person: bool
    score: float | None
    reason: str

    @classmethod
    def of(cls, case: CheckCase, verdict: Verdict) -> Self:
        return cls(
            trace=case.trace.trace_id,
            reward=case.trace.reward,
            successful=case.passed,
            by_person=case.by_person,
            score=verdict.score,
            reason=verdict.reason,
        )

    def __str__(self) -> str:
        if self.by_person:
            known = "a person passed it" if self.successful else "a person failed it"
        else:
            known = f"reward {self.reward:g}"
        return f"{self.trace}: {known}, judged {self.score:g}: {' '.join(self.reason.split())}"


class Agreement:
    """A judge passes a trace by giving it a full score."""

    def __init__(self, judge: str, results: Sequence[Comparison]) -> None:
        self._judge, self._results = judge, results
        self._unjudged = [one for one in results if one.score is None]
        self._judged = [one for one in results if one.score is not None]
        self._wrong = [one for one in self._judged if (one.score == 1) != one.successful]
        self._agree = len(self._judged) - len(self._wrong)
        self._false_fails = sum(one.successful for one in self._wrong)
        self._false_passes = len(self._wrong) - self._false_fails

    def check(self) -> JudgeCheck | None:
        """None if it judged no trace."""
        if not self._judged:
            return None
        return JudgeCheck(
            judge=self._judge,
            traces=len(self._judged),
            agree=self._agree,
            false_passes=self._false_passes,
            rewards=sum(not one.by_person for one in self._judged),
        )

    def report(self) -> Report:
        data = {
            "traces": len(self._results),
            "by_person": sum(one.by_person for one in self._results),
            "agree": self._agree,
            "false_passes": self._false_passes,
            "false_fails": self._false_fails,
            "disagreements": [one.model_dump() for one in self._wrong],
            "unjudged": [one.model_dump() for one in self._unjudged],
        }
        return Report(data, "\n".join(self._lines()), exit_status=0 if self._judged else 1)

    def _lines(self) -> list[str]:
        lines = [
            f"The judge agrees with {self._whom()} on {self._agree:,} of {len(self._results):,} "
            f"traces. False passes: {self._false_passes:,}. False fails: {self._false_fails:,}.",
            *(f"  {one}" for one in self._wrong[:SHOWN]),
        ]
        if len(self._wrong) > SHOWN:
            lines.append(f"  and {len(self._wrong) - SHOWN:,} more, which --json lists.")
        if self._unjudged:
            count, first = len(self._unjudged), self._unjudged[0]
            lines.append(f"It could not judge {count:,}, such as {first.trace}: {first.reason}")
        passed = sum(one.successful for one in self._judged)
        failed = len(self._judged) - passed
        if self._judged and min(passed, failed) < ENOUGH_OF_EACH:
            lines.append(
                f"That says little, with {passed:,} passed and {failed:,} failed traces to go by. "
                f"Label at least {ENOUGH_OF_EACH} of each."
            )
        return lines

    def _whom(self) -> str:
        by_person = {one.by_person for one in self._results}
        if len(by_person) > 1:
            return "people's labels and the reward"
        return "people's labels" if True in by_person else "the reward"
