"""Answer a read that has no exact answer: from another trace, or by following a write."""

import re
from collections.abc import Sequence

from wmo_core import Observation
from wmo_world.assumed.answer import EVERYTHING, assumed, guessed_in
from wmo_world.assumed.borrowing import borrowed, ids_made
from wmo_world.assumed.consequences import lists_what_it_makes, shown_after
from wmo_world.assumed.moment import Moment
from wmo_world.assumed.new_records import made_it, reading
from wmo_world.assumed.queries import answer_to
from wmo_world.assumed.versions import Version, Versions
from wmo_world.calls import Call, equal, is_failure, is_name, leaves, mentions
from wmo_world.dependencies import Link
from wmo_world.json_style import JsonStyle, value_of
from wmo_world.records import subject_of
from wmo_world.rules.formulas import is_number
from wmo_world.tool_names import creates, removes

# A read is followed back through at most this many writes.
_LONGEST_CHAIN = 30
_UNIT = re.compile(r"(?<![\w-])\d[\d,.]* ?([^\W\d_]{2,})|([$€£])\d")


class Reads:
    """Each history that it is given takes earlier assumed answers as true."""

    def __init__(self, moment: Moment, versions: Versions) -> None:
        self._moment, self._lessons, self._versions = moment, moment.lessons, versions

    def answer(self, call: Call, history: Sequence[Call], depth: int = 0) -> Observation | None:
        moment = self._moment
        if known := moment.nearly_exact(call, history):
            return known
        if call.tool in moment.recorded.learned.clocks or depth > _LONGEST_CHAIN:
            return None
        if (last := moment.reasoner.last_write(call, history)) is None:
            return self._as_seen_later(call) or self._from_another_trace(call, history)
        write, earlier = history[last], history[:last]
        if not write.is_reliable:
            return None
        if made_it(write, call, earlier):
            return self._first_read(write, call)
        before = self.answer(call, earlier, depth + 1)
        if before is None or is_failure(before):  # what was missing may be there now
            return None
        return self._after(write, call, before)

    def _as_seen_later(self, read: Call) -> Observation | None:
        """What the own trace saw after writes of its own, if they were about something else."""
        own = self._moment.own_calls
        place = next((n for n, step in enumerate(own) if step.key == read.key), None)
        if place is None or not own[place].is_reliable or own[place].failed:
            return None
        seen = own[place].observation
        shown = " ".join([*read.values, seen.content])
        for write in filter(self._lessons.dependencies.writes, own[:place]):
            subject = subject_of(write)
            if subject is None or mentions(shown, subject):
                return None
            if not read.values or self._must_have_changed(write, read, seen):
                return None
        if any(mentions(shown, code) for code in ids_made(self._moment)):
            return None
        return assumed(seen.content, self._versions.changing.get(read.tool) or [EVERYTHING])

    def _from_another_trace(self, call: Call, history: Sequence[Call]) -> Observation | None:
        wording = self._lessons.wording
        if not wording.free_text(call):
            return borrowed(call, history, self._moment, self._versions)
        key = wording.key(call)
        own = [
            Version(step.observation, [wording.query(step)])
            for step in self._moment.own_calls
            if step.tool == call.tool and step.is_reliable and wording.key(step) == key
        ]
        return answer_to(wording.query(call), own, self._versions.of(key), self._moment.request)

    def _first_read(self, write: Call, read: Call) -> Observation | None:
        replies, case = self._lessons.first_reads.get((write.tool, read.tool)), reading(write, read)
        if replies is None or (reply := replies.reply(case, self._moment.fresh(case))) is None:
            return None
        return assumed(reply.content, guessed_in(reply) + guessed_in(write.observation))

    def _after(self, write: Call, read: Call, before: Observation) -> Observation | None:
        """None where the write has probably changed the read, and nothing says how."""
        value = value_of(before)
        guessed = guessed_in(before) + self._versions.changing.get(read.tool, [])
        if isinstance(value, dict | list):
            after = shown_after(write, read, value, self._lessons.habits)
            if not equal(after, value):
                text = JsonStyle.of(before.content).write(after)
                return assumed(text, guessed + guessed_in(write.observation))
        elif edit := self._lessons.prose_edits.get((write.tool, read.tool)):
            edited = edit.after(write, before.content)
            return None if edited is None else assumed(edited, [EVERYTHING])
        if self._must_have_changed(write, read, before):
            return None
        return assumed(before.content, guessed or [EVERYTHING])

    def _must_have_changed(self, write: Call, read: Call, before: Observation) -> bool:
        value, subject = value_of(before), subject_of(write)
        is_its_subject = subject in read.values
        is_shown = is_its_subject or (subject is not None and mentions(before.content, subject))
        causes = [
            link
            for link in self._lessons.dependencies.causes
            if link[:2] == (write.tool, read.tool)
        ]
        if Link(write.tool, read.tool) in causes or (causes and is_shown):
            return True
        if is_its_subject and removes(write.tool):
            return True
        if creates(write.tool) and lists_what_it_makes(read, write, value):
            return True
        is_its_own = is_its_subject or not read.values
        if isinstance(value, dict | list):
            changing = self._versions.changing.get(read.tool, [])
            return is_its_own and _moves_an_amount(write) and _has_amount(value, changing)
        counts_the_same = not _units(before.content).isdisjoint(_units(write.result))
        return (is_its_subject and not creates(write.tool)) or (is_its_own and counts_the_same)


def _moves_an_amount(write: Call) -> bool:
    found = leaves([write.action.arguments, write.value])
    return any(is_number(value) and not is_name(field, value) for field, value in found)


def _has_amount(value: object, fields: Sequence[str]) -> bool:
    return any(field in fields and is_number(held) for field, held in leaves(value))


def _units(text: str) -> set[str]:
    """What the numbers in a sentence count: "GB" in "uses 40 GB", or a currency's sign."""
    return {word or sign for word, sign in _UNIT.findall(text)}
