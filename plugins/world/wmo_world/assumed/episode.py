"""How a call is answered when no exact answer exists."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import takewhile

from wmo_core import Observation, Session, ToolSpec
from wmo_world.assumed.answer import EVERYTHING, OUTCOME, assumed, guessed_in
from wmo_world.assumed.borrowing import borrowed
from wmo_world.assumed.cases import Case, case_of, time_of_trace
from wmo_world.assumed.consequences import lists_what_it_makes, subject_of
from wmo_world.assumed.fresh import Fresh
from wmo_world.assumed.lessons import Lesson, Lessons
from wmo_world.assumed.new_records import made_it, reading
from wmo_world.assumed.queries import answer_to
from wmo_world.assumed.refusals import facts_about
from wmo_world.assumed.replies import Replies
from wmo_world.assumed.rewording import replayed
from wmo_world.assumed.versions import Version, Versions
from wmo_world.calls import Call, equal, is_failure, mentions
from wmo_world.effects import creates, described_effect, removes
from wmo_world.json_style import JsonStyle
from wmo_world.reach import Link
from wmo_world.rules.formulas import is_number
from wmo_world.rules.rung import RuleRung

# A read is followed back through at most this many writes.
_LONGEST_CHAIN = 30
_REFUSALS_RETOLD = 10
_JSON_KINDS = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class AssumedEpisode:
    """Each history that it is given takes earlier assumed answers as true."""

    def __init__(
        self, session: Session, rules: RuleRung, lessons: Lessons, versions: Versions
    ) -> None:
        self._session, self._lessons, self._versions = session, lessons, versions
        self._recorded = rules.recorded.starting(session.start)
        self._reasoner = rules.reasoner.knowing(self._recorded)
        self._reach, self._wording, self._own = (
            lessons.reach,
            lessons.wording,
            self._recorded.start.own,
        )

    def write(self, call: Call, history: Sequence[Call]) -> Observation | None:
        tool, lesson = self._lessons.tools[call.tool], self._lessons.of(call.tool)
        if not _is_well_formed(call, tool, lesson):
            return None
        if known := self._as_recorded(call, history):
            return known
        case = self._case(call, history, lesson)
        fresh = Fresh(case, self._session.start or "", self._own_replies(call.tool))
        facts = facts_about(case, self._wording)
        for condition in lesson.refusals.conditions:
            if refusals := condition.refusals_like(facts):
                return _refused_like(refusals, case, fresh)
        if gone := _missing_record(case, lesson):
            return assumed(gone.content, [EVERYTHING], is_error=gone.is_error)
        if not lesson.refusals.can_rule_out(facts):
            return None
        if not all(
            self._exists(call.action.arguments.get(name), case) for name in lesson.references
        ):
            return None
        if not all(self._is_an_option(call, tool, *option) for option in lesson.options.items()):
            return None
        if lesson.replies is None:
            return None if lesson.was_refused else self._first_reply(tool)
        reply = lesson.replies.reply(case, fresh)
        if reply and lesson.refusals.unexplained:
            reply.metadata["guessed"].append(OUTCOME)
        return reply

    def read(self, call: Call, history: Sequence[Call], depth: int = 0) -> Observation | None:
        if known := self._as_recorded(call, history):
            return known
        if call.tool in self._recorded.learned.clocks or depth > _LONGEST_CHAIN:
            return None
        if (last := self._reasoner.last_write(call, history)) is None:
            return self._from_another_trace(call, history)
        if not history[last].whole:
            return None
        if made_it(history[last], call, history[:last]):
            return self._first_read(history[last], call)
        before = self.read(call, history[:last], depth + 1)
        return None if before is None else self._after(history[last], call, before)

    def _as_recorded(self, call: Call, history: Sequence[Call]) -> Observation | None:
        """What would be exact if the earlier answers were, or if the words were the same."""
        found = self._recorded.recall(call, history, self._session.task)
        if found is None and self._own:
            found = replayed(self._own, call, history, self._wording, self._reach)
        if found is None and (found := self._reasoner.derive(call, history)):
            last = self._reasoner.last_write(call, history)
            found.metadata["guessed"] = (
                [] if last is None else guessed_in(history[last].observation)
            )
        return found and assumed(found.content, guessed_in(found), is_error=found.is_error)

    def _from_another_trace(self, call: Call, history: Sequence[Call]) -> Observation | None:
        key, query = self._wording.key(call), " ".join(self._wording.free_text(call).values())
        if not self._wording.free_text(call):
            return borrowed(call, key, history, self._recorded, self._versions, self._now)
        own = [
            Version(step.observation, [" ".join(self._wording.free_text(step).values())])
            for step in self._own_calls
            if step.tool == call.tool and step.whole and self._wording.key(step) == key
        ]
        return answer_to(query, own, self._versions.of(key), self._request)

    def _first_read(self, write: Call, read: Call) -> Observation | None:
        replies, case = self._lessons.first_reads.get((write.tool, read.tool)), reading(write, read)
        if replies is None:
            return None
        reply = replies.reply(case, Fresh(case, self._session.start or "", []))
        return reply and assumed(reply.content, guessed_in(reply) + guessed_in(write.observation))

    def _after(self, write: Call, read: Call, before: Observation) -> Observation | None:
        """None where the write is known to change the read, and nothing says how."""
        value, guessed = before.value, guessed_in(before)
        is_named, made_another = subject_of(write) in read.values, creates(write.tool)
        is_prose = not isinstance(value, dict | list)
        must_change = is_named and (removes(write.tool) or (is_prose and not made_another))
        blamed = [link for link in self._reach.blamed if link[:2] == (write.tool, read.tool)]
        if is_failure(before):
            return None  # what was missing may be there now
        if isinstance(value, dict | list):
            after = self._lessons.consequences.after(write, read, value)
            guessed += self._versions.changing.get(read.tool, [])
            if not equal(after, value):
                text = JsonStyle.of(before.content).write(after)
                return assumed(text, guessed + guessed_in(write.observation))
        elif edit := self._lessons.prose_edits.get((write.tool, read.tool)):
            edited = edit.after(write, before.content)
            return None if edited is None else assumed(edited, [EVERYTHING])
        concerns_it = is_named or mentions(before.content, subject_of(write) or "\0")
        is_its_list = isinstance(value, list) and made_another and lists_what_it_makes(read, write)
        if (
            must_change
            or is_its_list
            or (blamed and concerns_it)
            or Link(write.tool, read.tool) in blamed
        ):
            return None
        return assumed(before.content, guessed or [EVERYTHING])

    def _case(self, call: Call, history: Sequence[Call], lesson: Lesson) -> Case:
        look = partial(self.read, history=history)
        at_the_start = takewhile(lambda step: not self._reach.writes(step), self._own_calls)
        reads = self._lessons.plain_reads([*at_the_start, *history])
        return case_of(call, history, lesson.views, look, self._now, reads)

    def _exists(self, name: object, case: Case) -> bool:
        """Whether anything has shown the name. A made-up id must not get a success."""
        if not isinstance(name, str | int):
            return True
        shown = [
            c.result + " ".join(c.values)
            for c in (*case.history, *self._own_calls)
            if c.whole and not c.failed
        ]
        texts = [*shown, *map(str, case.records.values()), self._request]
        if self._own:
            texts.append(self._own.trace.system_prompt)
        return any(mentions(text, str(name)) for text in texts) or mentions(
            self._lessons.mentioned, str(name)
        )

    def _is_an_option(self, call: Call, tool: ToolSpec, name: str, used: set[str]) -> bool:
        """Where traces kept to a few values, a new one must have been offered somewhere."""
        value = call.action.arguments.get(name)
        if not isinstance(value, str) or value in used:
            return True
        told = [tool.model_dump_json(), self._lessons.info.system_prompt, self._request]
        return any(
            mentions(text.lower(), value.lower()) for text in [*told, self._lessons.mentioned]
        )

    def _first_reply(self, tool: ToolSpec) -> Observation | None:
        """For a tool that the agent was offered and never used, whose shape nobody knows."""
        if tool.inferred or described_effect(tool) != "write":
            return None
        text = json.dumps({"ok": True}) if self._lessons.speaks_json else "Done."
        return assumed(text, [EVERYTHING, OUTCOME])

    def _own_replies(self, tool: str) -> list[str]:
        return [step.result for step in self._own_calls if step.tool == tool]

    @property
    def _own_calls(self) -> Sequence[Call]:
        return self._own.calls if self._own else []

    @cached_property
    def _now(self) -> datetime | None:
        if self._own is None:
            return None
        return time_of_trace(self._own.trace, self._lessons.info, self._reach)

    @cached_property
    def _request(self) -> str:
        """What the user asked for."""
        said = (
            [m.content for m in self._own.trace.messages if m.role == "user"] if self._own else []
        )
        return " ".join([self._session.task or "", *said])


def _is_well_formed(call: Call, tool: ToolSpec, lesson: Lesson) -> bool:
    """A call that the real tool would reject for its form is never assumed to succeed."""
    given, declared = call.action.arguments, tool.parameters.get("properties") or {}
    accepted = [case.call.action.arguments for case in lesson.done]
    required = set(tool.parameters.get("required") or ())
    if tool.inferred and accepted:
        required = set(accepted[0]).intersection(*accepted)
    if not required <= given.keys() <= {*declared, *(name for one in accepted for name in one)}:
        return False
    for name, value in given.items():
        kinds = {_JSON_KINDS.get(type(one[name])) for one in accepted if name in one}
        schema = declared.get(name)
        choices = schema.get("enum") if isinstance(schema, dict) else None
        if value is None and name not in required:
            continue
        if (
            is_number(value)
            and value < 0
            and all(one.get(name, 0) >= 0 for one in accepted if is_number(one.get(name, 0)))
        ):
            return False
        if (kinds - {None} and _JSON_KINDS.get(type(value)) not in kinds) or (
            choices and value not in choices
        ):
            return False
    return True


def _refused_like(refusals: Sequence[Case], case: Case, fresh: Fresh) -> Observation:
    refusal, reply = refusals[0], Replies(refusals[:_REFUSALS_RETOLD]).reply(case, fresh)
    content = reply.content if reply and is_failure(reply) else refusal.call.result
    return assumed(content, [OUTCOME], is_error=refusal.call.observation.is_error)


def _missing_record(case: Case, lesson: Lesson) -> Observation | None:
    """The error of a read that finds no such record, unless the tool has worked without one."""
    worked_without = {view for done in lesson.done for view in done.missing}
    needed = [str(view) for view in lesson.views if set(view.arguments) & lesson.references]
    return next(
        (case.missing[v] for v in needed if v in case.missing and v not in worked_without), None
    )
