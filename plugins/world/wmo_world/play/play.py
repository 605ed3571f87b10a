"""`wmo play`: a line is an action, and the world answers it."""

import io
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from pydantic_core import from_json

from wmo_core import (
    Action,
    ActionKind,
    Context,
    LiveSession,
    Report,
    SavedWorld,
    Sessions,
    UsageError,
    WmoError,
    Worlds,
    encoding_of,
    printable,
    suggest,
    table,
)

HELP = """\
TOOL {"key": "value"}  call a tool; leave the JSON out if it takes nothing
say TEXT               send a message
:tools                 list the tools
:state                 show the episode's state
:undo                  take the last step back
:reset                 begin again
:quit                  stop, as Ctrl-D does"""
_COMMANDS = [":help", *re.findall(r"^:\w+", HELP, re.M)]
_TOOL_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class PlayCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--name", help="the world, if there are several")
        add("--task", help="what the episode is for")
        add("--model", metavar="SPEC", help="in place of the model that the world was built with")

    def run(self, args: Namespace) -> Report:
        world = self._context.service(Worlds).open(args.name, model=args.model)
        live = self._context.service(Sessions).start(world)
        live.session.task = args.task
        game, status = _Game(world, live), 0
        if typing := sys.stdin.isatty():
            self._context.say(f"{game.play(':tools')}\n\n{HELP}\n")
        for number, line in enumerate(_typed(game.tools) if typing else _piped(), 1):
            if (line := line.strip()) in (":quit", ":q", ":exit"):
                break
            try:
                if line and (text := game.play(line)) and not args.json:
                    print(printable(text), flush=True)
            except WmoError as error:
                self._context.say(f"error: {error}" if typing else f"error: line {number}: {error}")
                status = 0 if typing else error.exit_status
        return Report(game.live.session.model_dump(mode="json"), exit_status=status)


class _Game:
    def __init__(self, world: SavedWorld, live: LiveSession) -> None:
        self.live, self.tools = live, {tool.name: tool for tool in world.tools}
        self._before: list[LiveSession] = []

    def play(self, line: str) -> str:
        if line.startswith(":"):
            return self._command(line)
        before = self.live.fork()
        observation = self.live.step(action_in(line, self.tools))
        self._before.append(before)
        label = observation.metadata["source"] + (", error" if observation.is_error else "")
        return f"[{label}] {observation.content}"

    def _command(self, word: str) -> str:
        if word not in _COMMANDS:
            raise UsageError(f'unknown command "{word}". {suggest(word, _COMMANDS)}')
        if word == ":help":
            return HELP
        if word == ":state":
            return self.live.session.state.model_dump_json(indent=2)
        if word == ":tools":
            return table(
                (tool.name, tool.effect or "", ", ".join(tool.parameters.get("properties", {})))
                for tool in self.tools.values()
            )
        if self._before:
            kept = len(self._before) - 1 if word == ":undo" else 0
            self.live, self._before = self._before[kept], self._before[:kept]
        return f"Back at step {len(self._before)}."


def action_in(line: str, tools: Collection[str]) -> Action:
    """A tool's name, alone or before JSON, is a call. Any other text is a message."""
    head = re.split(r"[\s{]", line)[0]
    rest = line.removeprefix(head).strip()
    call = (head in tools or _TOOL_NAME.fullmatch(head)) and rest[:1] in ("", "{", "[")
    if head == "say" and not (call and head in tools):
        return Action(kind=ActionKind.MESSAGE, content=rest)
    if not call and head not in tools:
        return Action(kind=ActionKind.MESSAGE, content=line)
    arguments: Any = None
    with suppress(ValueError):
        arguments = from_json((rest or "{}").encode(), allow_inf_nan=False)
    if not isinstance(arguments, dict):
        raise UsageError(f'the arguments must be a JSON object, as in: {head} {{"key": "value"}}')
    return Action(kind=ActionKind.TOOL_CALL, name=head, arguments=arguments)


def _typed(tools: Collection[str]) -> Iterator[str]:
    with suppress(ImportError):  # Windows has no readline
        import readline

        words: Sequence[str] = [*tools, *_COMMANDS]
        readline.set_completer(lambda s, n: [*(w for w in words if w.startswith(s)), None][n])
        readline.set_completer_delims(" ")
        readline.parse_and_bind("tab: complete")
    with suppress(EOFError):
        while True:
            yield input("> ")


def _piped() -> Iterator[str]:
    stream = cast(io.BufferedReader, sys.stdin.buffer)
    try:
        yield from io.TextIOWrapper(stream, encoding_of(stream.peek(4)))
    except UnicodeError as error:
        raise UsageError("the input is not UTF-8 text. Save it as UTF-8.") from error
