"""What an episode knows of its own moment: its trace, its time, and the exact rungs' answers."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile

from wmo_core import Observation, Session
from wmo_world.assumed.answer import assumed, guessed_in
from wmo_world.assumed.cases import Case, time_of_trace
from wmo_world.assumed.fresh import Fresh
from wmo_world.assumed.lessons import Lessons
from wmo_world.assumed.rewording import replayed
from wmo_world.calls import Call
from wmo_world.rules.rung import RuleRung


class Moment:
    def __init__(self, session: Session, rules: RuleRung, lessons: Lessons) -> None:
        self._session = session
        self.lessons = lessons
        self.recorded = rules.recorded.starting(session.start)
        self.reasoner = rules.reasoner.knowing(self.recorded)
        self.own = self.recorded.start.own

    @property
    def own_calls(self) -> Sequence[Call]:
        return self.own.calls if self.own else []

    @property
    def prompt(self) -> str:
        return self.own.trace.system_prompt if self.own else self.lessons.info.system_prompt

    @cached_property
    def variables(self) -> dict[str, str]:
        return (self.lessons.info.variables_of(self.prompt) or {}) if self.own else {}

    @cached_property
    def now(self) -> datetime | None:
        if self.own is None:
            return None
        return time_of_trace(self.own.trace, self.lessons.info, self.lessons.dependencies)

    @cached_property
    def request(self) -> str:
        """What the user asked for."""
        messages = self.own.trace.messages if self.own else []
        said = [message.content for message in messages if message.role == "user"]
        return " ".join([self._session.task or "", *said])

    def before_any_write(self, calls: Sequence[Call]) -> list[Call]:
        reads = takewhile(lambda call: not self.lessons.dependencies.writes(call), calls)
        return [call for call in reads if call.is_reliable]

    def fresh(self, case: Case) -> Fresh:
        own = [step.result for step in self.own_calls if step.tool == case.call.tool]
        return Fresh(case, self._session.start or "", own, self.lessons.mentioned)

    def nearly_exact(self, call: Call, history: Sequence[Call]) -> Observation | None:
        """What would be exact if the earlier answers were, or if the words were the same."""
        found = self.recorded.recall(call, history, self._session.task)
        if found is None and self.own:
            found = replayed(
                self.own, call, history, self.lessons.wording, self.lessons.dependencies
            )
        if found is not None:
            return assumed(found.content, guessed_in(found), is_error=found.is_error)
        if (derived := self.reasoner.derive(call, history)) is None:
            return None
        last = self.reasoner.last_write(call, history)
        guessed = [] if last is None else guessed_in(history[last].observation)
        return assumed(derived.content, guessed, is_error=derived.is_error)
