"""What passes between the guest and a framework's adapter."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NoReturn, Protocol, TypedDict

Json = dict[str, Any]

Say = Callable[[str], "str | Awaitable[str | None] | None"]
"""Gives an agent the user's next message, and returns its answer. None means out of turns."""


class Answer(NamedTuple):
    content: str
    is_error: bool


class World(Protocol):
    """What stands in for the real tools. Any thread may call it."""

    def call(self, name: str, arguments: Json) -> Answer:
        """The world's answer to a call, whose arguments are as the model wrote them."""

    async def acall(self, name: str, arguments: Json) -> Answer: ...

    def runs_itself(self, name: str, function: Callable[..., Any] | None) -> bool:
        """Whether this tool's own code must run, as when it only hands work to another agent."""

    def has_no_effect(self, function: Callable[..., Any]) -> bool:
        """Whether this function's source shows that it only checks, formats or builds a value."""

    def note_hand_off(self, name: str) -> None:
        """Say that the framework itself hands work to another agent at a call of this name."""

    def refuse(self, name: str, why: str) -> NoReturn:
        """End the episode, since this tool cannot be taken over. No `except Exception` stops it."""


class Tool(TypedDict):
    """`function` is the user's own code behind the tool, if there is any."""

    name: str
    description: str
    function: Callable[..., Any] | None


class Survey(TypedDict):
    """All that an agent and its sub-agents have. `refused` says why a tool cannot be taken over."""

    tools: list[Tool]
    prompts: list[str]
    refused: dict[str, str]


class Adapter(Protocol):
    """A module that is loaded just after its framework's own is imported."""

    def take_over(self, world: World) -> None:
        """From now on, `world` answers every tool of this framework, whenever that was made."""

    def is_agent(self, value: object) -> bool: ...

    def survey(self, agent: Any) -> Survey:
        """It runs no tool and calls no model."""

    def conversation(self, agent: Any, history: list[Json], context: Any = None) -> Say:
        """A conversation that goes on from `history`, which is in Chat Completions' form.

        `context` is passed only if a function of the task returned one beside the agent.
        """

    def run_tool(self, holder: object, name: str, arguments: Json) -> "str | Awaitable[str]":
        """Really run a tool, and give the text that a model would get. This is for `--live`.

        `holder` may be any value. Unless it is that tool, or an agent with it, raise `LookupError`.
        """
