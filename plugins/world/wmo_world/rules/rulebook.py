"""What the `rule` rung has learned."""

from typing import NamedTuple

from pydantic import BaseModel

from wmo_core import Action, ActionKind
from wmo_world.calls import Call, asking
from wmo_world.rules.induction import Rule


class View(BaseModel, frozen=True):
    """A read whose `parameters` are filled from these `arguments` of another call."""

    tool: str
    parameters: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(self.arguments)})"

    def call(self, other: Call) -> Call | None:
        given = other.action.arguments
        if not all(isinstance(given.get(name), str | int) for name in self.arguments):
            return None
        arguments = {p: given[a] for p, a in zip(self.parameters, self.arguments, strict=True)}
        return asking(Action(kind=ActionKind.TOOL_CALL, name=self.tool, arguments=arguments))


class Topic(NamedTuple):
    """Rules compete within a topic: a tool, the write before it if any, and what is known."""

    tool: str
    after: str
    given: str


class Rulebook(BaseModel):
    """`views` lists, for a tool, each set of views that its rules may use.

    `mirrors` names the writes that return the record as a read will, and the fields of its key.
    `names` are the keys that the traces mention, and `shapes` the forms of each read's real keys.
    """

    views: dict[str, list[list[View]]] = {}
    rules: list[tuple[Topic, list[Rule]]] = []
    mirrors: dict[str, dict[str, dict[str, str]]] = {}
    names: set[str] = set()
    shapes: dict[str, set[str]] = {}
