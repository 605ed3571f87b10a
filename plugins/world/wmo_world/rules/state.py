"""An episode's state, as what each read would now return, and the situations that rules see.

There are two kinds of rule. One gives a call's result from its arguments and from its views: the
reads of the records that it names. The other gives a read's result after a write, from the write
and from what the read gave before it.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, Literal

from wmo_core import Observation
from wmo_world.calls import Call, equal, is_failure, mentions
from wmo_world.json_style import content_of
from wmo_world.recorded import RecordedRung
from wmo_world.rules.facts import AFTER, RELATION, shape_of
from wmo_world.rules.formulas import NO_VALUE
from wmo_world.rules.induction import Situation
from wmo_world.rules.numerals import NUMBER, number_in
from wmo_world.rules.rulebook import Rulebook, Topic, View

# What is known of a view: its result; that it fails; that its key was mentioned somewhere; that
# its key is new, and formed like real keys or not; or nothing, since a write has changed it.
Status = Literal["known", "failing", "named", "unseen", "malformed", "lost"]

_LONGEST_CHAIN = 60


class Reasoner:
    def __init__(self, book: Rulebook, recorded: RecordedRung) -> None:
        self.book, self._recorded, self._dependencies = (
            book,
            recorded,
            recorded.learned.dependencies,
        )
        self._rules = dict(book.rules)
        self._subjects = {topic[:2] for topic in self._rules}

    def knowing(self, recorded: RecordedRung) -> "Reasoner":
        """The same rules, on the records as this rung recalls them."""
        other = copy(self)
        other._recorded = recorded
        return other

    def writes(self, call: Call) -> bool:
        return self._dependencies.writes(call)

    def derive(self, call: Call, history: Sequence[Call], depth: int = 0) -> Observation | None:
        if depth > _LONGEST_CHAIN:
            return None
        if (index := self.last_write(call, history)) is not None:
            write = history[index]
            if write.is_reliable and self.mirrored(call, write):
                return Observation(content=write.result)
            if write.is_reliable and (call.tool, write.tool) in self._subjects:
                found = self._conclude(self.after_write(call, history, index, depth))
                if found is not None:
                    return found
        if (call.tool, "") not in self._subjects:
            return None
        found = self._conclude(self.direct(call, history, self.book.names.__contains__, depth))
        # What was missing may be there now that a write has touched it.
        return None if found and index is not None and is_failure(found) else found

    def last_write(self, call: Call, history: Sequence[Call]) -> int | None:
        """The place of the last write that could touch a read."""
        if self._dependencies.effects.get(call.tool) != "read" or not any(
            map(self.writes, history)
        ):
            return None
        told = (old.result for old in history if old.tool == call.tool and old.key == call.key)
        shown = " ".join([self._recorded.shown(call), *told])
        return max(self._dependencies.touching(call, shown, history), default=None)

    def mirrored(self, read: Call, write: Call) -> bool:
        fields = self.book.mirrors.get(read.tool, {}).get(write.tool)
        if not fields or not isinstance(record := write.value, dict):
            return False
        return read.action.arguments == {name: record.get(field) for name, field in fields.items()}

    def direct(
        self,
        call: Call,
        history: Sequence[Call],
        is_named: Callable[[str], bool],
        depth: int = 0,
        *,
        blind: bool = False,
    ) -> Iterator[tuple[Topic, Situation]]:
        """A situation for each set of views. `blind` forgets what only other traces have shown."""
        looked: dict[View, tuple[Status, Observation | None]] = {}
        for views in self.book.views.get(call.tool, []):
            inputs: dict[str, Any] = {"arguments": call.action.arguments}
            given = []
            for view in views:
                if (read := view.call(call)) is None:
                    continue
                if view not in looked:
                    forget = blind or view.tool == call.tool or depth > 0
                    looked[view] = self._look(read, history, is_named, depth, blind=forget)
                status, observation = looked[view]
                given.append(f"{view} is {status}")
                if observation and status == "known":
                    inputs |= _as_inputs(str(view), observation)
            if not any(text.endswith("lost") for text in given):
                facts = self._history(call, history)
                earlier = [old for old in history if old.tool == call.tool and not old.failed]
                if self._dependencies.effects[call.tool] == "write" and all(
                    old.is_reliable for old in earlier
                ):
                    inputs["count"], facts[AFTER + "count"] = len(earlier), str(len(earlier))
                yield Topic(call.tool, "", ", ".join(given)), Situation(inputs, facts)

    def after_write(
        self, read: Call, history: Sequence[Call], index: int, depth: int = 0
    ) -> Iterator[tuple[Topic, Situation]]:
        write = history[index]
        inputs = {"arguments": read.action.arguments, "write": write.action.arguments}
        inputs |= _as_inputs("result", write.observation)
        ties = _same_record(read, write)
        if ties:  # the write alone may settle what the record now is
            yield (
                Topic(read.tool, write.tool, ties),
                Situation(inputs, self._history(write, history[:index])),
            )
        if (before := self._value(read, history[:index], depth + 1)) is not None:
            given = f"{ties or 'any record'}, {'failing' if is_failure(before) else 'known'} before"
            yield (
                Topic(read.tool, write.tool, given),
                Situation(inputs | _as_inputs("before", before), {}),
            )

    def _value(self, read: Call, history: Sequence[Call], depth: int) -> Observation | None:
        return self._recorded.recall(read, history) or self.derive(read, history, depth)

    def _look(
        self,
        read: Call,
        history: Sequence[Call],
        is_named: Callable[[str], bool],
        depth: int,
        *,
        blind: bool,
    ) -> tuple[Status, Observation | None]:
        touched = self.last_write(read, history) is not None
        if not blind and (seen := self._value(read, history, depth + 1)) is not None:
            return "failing" if is_failure(seen) else "known", seen
        keys = list(read.action.arguments.values())
        if touched or not keys:
            return "lost", None
        said = [old.result + json.dumps(old.action.arguments) for old in history if not old.failed]
        names = filter(None, map(str, keys))
        if all(is_named(name) or any(mentions(text, name) for text in said) for name in names):
            return "named", None
        shapes = self.book.shapes.get(read.tool, set())
        return "unseen" if all(shape_of(key) in shapes for key in keys) else "malformed", None

    def _history(self, call: Call, history: Sequence[Call]) -> dict[str, str]:
        """Which writes came before, and which of them concerned the same record."""
        facts = {}
        for old in filter(self._dependencies.writes, history):
            facts[AFTER + old.tool] = "yes"
            subject = next(iter(call.names), None)
            if subject in old.names or (old.key == call.key and call.action.arguments):
                facts[
                    f"{RELATION}again after {old.tool}" if old.is_reliable else f"{RELATION}lost"
                ] = "yes"
        return facts

    def _conclude(self, situations: Iterator[tuple[Topic, Situation]]) -> Observation | None:
        """What the rules of the first topic that has an answer agree on."""
        for topic, situation in situations:
            found = [(rule.apply(situation), rule) for rule in self._rules.get(topic, [])]
            if found := [pair for pair in found if pair[0] is not NO_VALUE]:
                value, rule = found[0]
                if not all(equal(value, other) for other, _ in found):
                    return None
                return Observation(content=rule.style.write(value), is_error=rule.is_error)
        return None


def _as_inputs(name: str, observation: Observation) -> dict[str, Any]:
    """A result, and if it is text then also the numbers in it."""
    value = content_of(observation)
    if not isinstance(value, str) or is_failure(observation):
        return {name: value}
    numbers = enumerate(NUMBER.findall(value)[:4], 1)
    return {name: value} | {f"{name} figure {n}": number_in(text) for n, text in numbers}


def _same_record(read: Call, write: Call) -> str:
    """Which fields of the write hold the read's arguments."""
    result = write.value
    fields = {f"result.{k}": v for k, v in result.items()} if isinstance(result, dict) else {}
    ties = []
    for name, value in read.action.arguments.items():
        held = [f for f, v in (write.action.arguments | fields).items() if equal(v, value)]
        if not held and isinstance(result, str) and value != "" and mentions(result, str(value)):
            held = ["in result"]
        ties += [f"{name} is {field}" for field in held[:1]]
    return " and ".join(ties)
