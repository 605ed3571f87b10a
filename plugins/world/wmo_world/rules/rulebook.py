"""What the `rule` rung has learned: its rules, and the topics that they are filed under."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from wmo_core import Action, ActionKind
from wmo_world.calls import Call, asking
from wmo_world.json_style import JsonStyle
from wmo_world.rules.facts import Facts, facts_of
from wmo_world.rules.formulas import NO_VALUE, Formula, Inputs, result_of
from wmo_world.rules.guards import Guard

# What is known of a record:
#   known      its read succeeds, with a known result
#   failing    its read fails
#   named      it was never read, but its key was mentioned somewhere
#   unseen     its key is new, and formed like real keys
#   malformed  its key is new, and formed like none
#   lost       nothing, since a write has changed it
Status = Literal["known", "failing", "named", "unseen", "malformed", "lost"]


class View(BaseModel, frozen=True):
    """A read whose `parameters` are filled from these `arguments` of another call.

    `close_ticket(ticket_id)` has the view `get_ticket(ticket_id)`: the ticket that it is about.
    """

    tool: str
    parameters: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(self.arguments)})"

    def call(self, other: Call) -> Call | None:
        """The read for this call, if the call gives a key in each of the arguments."""
        keys = [other.action.arguments.get(name) for name in self.arguments]
        if not all(isinstance(key, str | int) for key in keys):
            return None
        arguments = dict(zip(self.parameters, keys, strict=True))
        return asking(Action(kind=ActionKind.TOOL_CALL, name=self.tool, arguments=arguments))


class ViewStatus(NamedTuple):
    """A view, and what is known of its record."""

    view: View
    status: Status

    @property
    def is_unread(self) -> bool:
        return self.status in ("named", "unseen", "malformed")


class Heading(NamedTuple):
    """A topic in words, under which its rules are stored and shown.

    Stored rules are found by an equal heading, so its wording is a part of the stored format.
    """

    tool: str
    after: str
    given: str


class CallTopic(NamedTuple):
    """The calls of one tool about whose records the same is known. Their rules compete."""

    tool: str
    views: tuple[ViewStatus, ...]

    @property
    def has_an_unread_record(self) -> bool:
        return any(view.is_unread for view in self.views)

    @property
    def views_its_own_key(self) -> bool:
        """Whether it is a read, filed by what is known of the key that it asks for."""
        return any(view.tool == self.tool for view, _ in self.views)

    @property
    def heading(self) -> Heading:
        given = ", ".join(f"{view} is {status}" for view, status in self.views)
        return Heading(self.tool, "", given)


class SharedKey(NamedTuple):
    """An argument of a read, and the path in a write or in its result that has the same value."""

    argument: str
    path: str


class AfterWriteTopic(NamedTuple):
    """The reads of one tool that follow a write of another in the same way. Their rules compete.

    `before` is what was known of the record before the write, or None if that is not used.
    """

    tool: str
    write: str
    shared_keys: tuple[SharedKey, ...]
    before: Status | None

    @property
    def heading(self) -> Heading:
        given = " and ".join(f"{argument} is {path}" for argument, path in self.shared_keys)
        if self.before:
            given = f"{given or 'any record'}, {self.before} before"
        return Heading(self.tool, self.write, given)


Topic = CallTopic | AfterWriteTopic


@dataclass(frozen=True)
class Situation:
    """What a rule sees of a call: `inputs` for its formula, and facts about earlier writes."""

    inputs: Inputs
    history: Facts

    @cached_property
    def facts(self) -> Facts:
        inputs = {name: value for name, value in self.inputs.items() if name != "count"}
        return {**facts_of(inputs), **self.history}


class Rule(BaseModel):
    """A formula for a result, and the guard that says where it holds."""

    formula: Formula
    # Whether the result is flagged as an error, and whether it is a failure, flagged or not.
    is_error: bool
    fails: bool
    guard: Guard
    # How many examples it was learned from.
    support: int
    style: JsonStyle = JsonStyle()

    def apply(self, situation: Situation) -> Any:
        """The result, or `NO_VALUE` where the rule does not hold."""
        if not self.guard.admits(situation.facts):
            return NO_VALUE
        return result_of(self.formula, situation.inputs)


# For each argument of a read, the field of a record that holds it.
KeyFields = Mapping[str, str]


class Rulebook(BaseModel, populate_by_name=True):
    """The contents of `rules.json`. The aliases are the stored names."""

    # For a tool, each set of views that its rules may use.
    views: dict[str, list[list[View]]] = {}
    rules: list[tuple[Heading, list[Rule]]] = []
    # For a read, the writes that return the record just as the read then will.
    returning_writes: dict[str, dict[str, KeyFields]] = Field(default={}, alias="mirrors")
    # The keys that the traces mention, and for each read the shapes of its real keys.
    names: set[str] = set()
    shapes: dict[str, set[str]] = {}
