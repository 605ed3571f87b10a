"""What an episode knows of its own trace, its time, and the exact rungs' answers."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile

from wmo_core import Observation, Session
from wmo_world.assumed.answer import assumed, guessed_in
from wmo_world.assumed.cases import Case, time_of_trace
from wmo_world.assumed.generated_values import ValueGenerator
from wmo_world.assumed.knowledge import Knowledge
from wmo_world.assumed.rewording import replayed
from wmo_world.calls import Call, mentions
from wmo_world.rules.rung import RuleRung
from wmo_world.volatile import CODE


class EpisodeContext:
    """One episode, as the rung sees it. `own_trace` is the one that it starts from, if any."""

    def __init__(self, session: Session, rules: RuleRung, knowledge: Knowledge) -> None:
        self._session = session
        self.knowledge = knowledge
        self.recorded = rules.recorded.starting(session.start)
        self.reasoner = rules.reasoner.knowing(self.recorded)
        self.own_trace = self.recorded.start.own_trace

    @property
    def own_calls(self) -> Sequence[Call]:
        return self.own_trace.calls if self.own_trace else []

    @property
    def prompt(self) -> str:
        return (
            self.own_trace.trace.system_prompt
            if self.own_trace
            else self.knowledge.info.system_prompt
        )

    @cached_property
    def variables(self) -> dict[str, str]:
        if self.own_trace is None:
            return {}
        return self.knowledge.info.variables_of(self.prompt) or {}

    @cached_property
    def ids_created(self) -> list[str]:
        """The ids that first appeared in the replies to the own trace's writes."""
        created: list[str] = []
        earlier = ""
        for call in self.own_calls:
            earlier += " ".join(["", *call.values, ""])
            if self.knowledge.dependencies.writes(call):
                ids = [code for code in CODE.findall(call.result) if code[0].isalpha()]
                created += [code for code in ids if not mentions(earlier, code)]
            earlier += call.result
        return created

    @cached_property
    def now(self) -> datetime | None:
        if self.own_trace is None:
            return None
        return time_of_trace(self.own_trace.trace, self.knowledge.info, self.knowledge.dependencies)

    @cached_property
    def request(self) -> str:
        """What the user asked for."""
        messages = self.own_trace.trace.messages if self.own_trace else []
        said = [message.content for message in messages if message.role == "user"]
        return " ".join([self._session.task or "", *said])

    def before_any_write(self, calls: Sequence[Call]) -> list[Call]:
        reads = takewhile(lambda call: not self.knowledge.dependencies.writes(call), calls)
        return [call for call in reads if call.is_reliable]

    def value_generator(self, case: Case) -> ValueGenerator:
        own_replies = [step.result for step in self.own_calls if step.tool == case.call.tool]
        start = self._session.start or ""
        return ValueGenerator(case, start, own_replies, self.knowledge.sampled_text)

    def nearly_exact(self, call: Call, history: Sequence[Call]) -> Observation | None:
        """What would be exact if the earlier answers were, or if the words were the same."""
        found = self.recorded.recall(call, history, self._session.task)
        if found is None and self.own_trace:
            found = replayed(
                self.own_trace,
                call,
                history,
                self.knowledge.normaliser,
                self.knowledge.dependencies,
            )
        if found is not None:
            return assumed(found.content, guessed_in(found), is_error=found.is_error)
        derived = self.reasoner.derive(call, history)
        if derived is None:
            return None
        last = self.reasoner.last_write(call, history)
        guessed = [] if last is None else guessed_in(history[last].observation)
        return assumed(derived.content, guessed, is_error=derived.is_error)
