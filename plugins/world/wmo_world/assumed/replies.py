"""Write a reply in a tool's usual shape, from its recorded replies to other calls.

The recorded reply that is nearest, the donor, gives the shape. Each of its fields is then copied
from our own inputs, worked out, or guessed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from wmo_core import Observation
from wmo_world.assumed.analogy import (
    GAP,
    TOKEN,
    changes_anything,
    gaps_filled,
    retold,
    with_our_words,
)
from wmo_world.assumed.answer import EVERYTHING, IDS_AND_TIMES, assumed
from wmo_world.assumed.cases import Case, Path
from wmo_world.assumed.fields import FEWEST_EXAMPLES, Field, inputs_of
from wmo_world.assumed.fresh import Fresh
from wmo_world.calls import equal, mentions
from wmo_world.json_style import JsonStyle
from wmo_world.rules.formulas import NO_VALUE, is_number, result_of
from wmo_world.volatile import TIME


class Replies:
    """The recorded replies of one tool that are of one kind: its successes, or one refusal."""

    def __init__(self, examples: Sequence[Case]) -> None:
        self._examples = examples
        self.field = cache(self._field)

    def reply(self, case: Case, fresh: Fresh) -> Observation | None:
        """None if the replies have no usual shape, or tell of a state that ours may not share."""
        donor = self._nearest(case)
        draft = _Draft(self, donor, case, fresh)
        value = draft.value_of((), donor.output)
        is_a_guess = EVERYTHING in draft.guessed
        if is_a_guess and (not isinstance(value, str) or not self._has_usual_wording(donor)):
            return None
        if isinstance(value, str) and self._tells_of_another_state(value, donor, case):
            return None
        text = JsonStyle.of(donor.call.result).write(value)
        return assumed(text, draft.guessed, is_error=donor.call.observation.is_error)

    def _field(self, path: Path) -> Field:
        found = []
        for case in self._examples:
            value = case.output
            for key in path:
                value = value.get(key, NO_VALUE) if isinstance(value, dict) else NO_VALUE
            if value is not NO_VALUE:
                found.append((case, value))
        return Field(path, found)

    def _nearest(self, case: Case) -> Case:
        """The example with the same inputs, then the commonest shape, then the nearest values."""
        common = Counter(_shape(example.output) for example in self._examples)

        def likeness(example: Case) -> tuple[int, int, int]:
            differing = _outline(case) ^ _outline(example)
            same = sum(equal(v, example.paths.get(p, NO_VALUE)) for p, v in case.paths.items())
            return -len(differing), common[_shape(example.output)], same

        return max(self._examples, key=likeness)

    def _has_usual_wording(self, donor: Case) -> bool:
        """Whether much of the donor's own wording is in other replies too, as a report's is."""
        own = [w for w in TOKEN.findall(donor.call.result) if not mentions(donor.heard, w)]
        words = [word for word in own if word.isalpha()]
        others = [case.call.result for case in self._examples if case is not donor]
        shared = [word for word in words if any(word in text for text in others)]
        return not others or 2 * len(shared) >= len(words)

    def _tells_of_another_state(self, text: str, donor: Case, case: Case) -> bool:
        """Whether the text keeps a word that the donor's trace had read, and ours has not."""
        read = " ".join(old.result for old in donor.history)
        replies = [example.call.result for example in self._examples]
        for word in filter(str.isalpha, TOKEN.findall(text)):
            is_fixed = len(replies) >= FEWEST_EXAMPLES and all(word in one for one in replies)
            if not is_fixed and mentions(read, word) and not mentions(case.heard, word):
                return True
        return False


class _Draft:
    """One reply as it is written, with the names of the fields that had to be `guessed`."""

    def __init__(self, replies: Replies, donor: Case, case: Case, fresh: Fresh) -> None:
        self._replies, self._donor, self._case, self._fresh = replies, donor, case, fresh
        self.guessed: list[str] = []

    def value_of(self, path: Path, like: Any) -> Any:
        """Our value for one field, where the donor's reply had `like`."""
        field, name = self._replies.field(path), ".".join(map(str, path))
        # An id that every reply shares with two inputs can come from either of them.
        for source in field.sources if field.is_an_id else field.sources[:1]:
            if source in self._case.paths:
                return _typed_like(field.values, self._case.paths[source])
        if isinstance(like, dict):
            return {key: self.value_of((*path, key), inner) for key, inner in like.items()}
        if not changes_anything(like, field.examples, self._donor, self._case):
            if self._is_constant(field):
                return like
            if (value := self._worked_out(field, like)) is not NO_VALUE:
                return value
        self.guessed.append(name or EVERYTHING)
        return self._guess(field, like)

    def _is_constant(self, field: Field) -> bool:
        needed = 2 if field.source is None else FEWEST_EXAMPLES
        return not field.varies and len(field.values) >= needed

    def _worked_out(self, field: Field, like: Any) -> Any:
        value = result_of(field.formula, inputs_of(self._case)) if field.formula else NO_VALUE
        if not isinstance(value, str):
            return value
        value = with_our_words(value, field.examples, self._donor, self._case)
        if GAP not in value:
            return value
        self.guessed.append(".".join(map(str, field.path)) or IDS_AND_TIMES)
        return gaps_filled(value, str(like), field.examples, self._donor, self._fresh)

    def _guess(self, field: Field, like: Any) -> Any:
        if field.is_an_id:
            made = self._fresh.id_like([str(like), *map(str, field.values)])
            return int(made) if isinstance(like, int) and made.isdigit() else made
        for path, value in self._case.paths.items():
            is_stale = path[0] != "arguments" and isinstance(like, str)
            if path[1:] == field.path[-1:] != () and type(value) is type(like) and not is_stale:
                return _with_fields_of(like, value)
        if field.source and field.source[0] != "arguments":
            return _each_text(like, lambda text: self._impersonal(text, field))
        return _each_text(like, lambda text: self._retold(text, field))

    def _impersonal(self, text: str, field: Field) -> str:
        """For a part of a record that nobody has seen. What is the donor's alone is left out."""
        owners = {case.call.key for case, value in field.examples if text in str(value)}
        return self._retold(text, field) if len(owners) > 1 or TIME.match(text) else ""

    def _retold(self, text: str, field: Field) -> str:
        return retold(text, field.examples, self._donor, self._case, self._fresh)


def _outline(case: Case) -> set[Path]:
    """Which records are known, and which arguments are given."""
    return {path for path in case.paths if len(path) == 1 or path[0] == "arguments"}


def _shape(output: Any) -> object:
    if isinstance(output, dict):
        return tuple(output)
    return len(output.split()) if isinstance(output, str) else None


def _typed_like(recorded: Sequence[Any], value: Any) -> Any:
    """A tool that gave back 5 as 5.0 will give back 7 as 7.0."""
    always_float = all(isinstance(one, float) for one in recorded)
    return float(value) if always_float and is_number(value) else value


def _with_fields_of(like: Any, value: Any) -> Any:
    """Our list, with the fields that the tool adds to each item taken from the donor's first."""
    items = [like[0], *value] if isinstance(like, list) and like else []
    if items and all(isinstance(item, dict) for item in items):
        return [like[0] | item for item in value]
    return value


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
