"""`wmo play`: a line is an action, and the world answers it."""

import io
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import cast

from pydantic_core import from_json

from wmo_core import (
    Action,
    ActionKind,
    Context,
    Json,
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
        console = _Console(world, live)
        interactive = sys.stdin.isatty()
        if interactive:
            self._context.say(f"{console.answer(':tools')}\n\n{HELP}\n")
        lines = _typed_lines(console.tools) if interactive else _piped_lines()

        status = 0
        for number, line in enumerate(map(str.strip, lines), 1):
            if line in (":quit", ":q", ":exit"):
                break
            if not line:
                continue
            try:
                text = console.answer(line)
            except WmoError as error:
                if interactive:
                    self._context.say(f"error: {error}")
                else:
                    self._context.say(f"error: line {number}: {error}")
                    status = error.exit_status
                continue
            if text and not args.json:
                print(printable(text), flush=True)
        return Report(console.live.session.model_dump(mode="json"), exit_status=status)


class _Console:
    """Answers each line that the user gives, and keeps a fork from before each step to undo it."""

    def __init__(self, world: SavedWorld, live: LiveSession) -> None:
        self.live = live
        self.tools = {tool.name: tool for tool in world.tools}
        self._before: list[LiveSession] = []

    def answer(self, line: str) -> str:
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
        if self._before and word == ":undo":
            self.live = self._before.pop()
        elif self._before:  # :reset
            self.live = self._before[0]
            self._before.clear()
        return f"Back at step {len(self._before)}."


def action_in(line: str, tools: Collection[str]) -> Action:
    """A tool's name, alone or before JSON, is a call. Any other text is a message."""
    first_word = re.split(r"[\s{]", line)[0]
    rest = line.removeprefix(first_word).strip()
    is_a_tool = first_word in tools
    has_the_form_of_a_call = rest[:1] in ("", "{", "[")
    if first_word == "say" and not (is_a_tool and has_the_form_of_a_call):
        return Action(kind=ActionKind.MESSAGE, content=rest)
    # A call to an unknown tool is still a call, so that the world can suggest the right name.
    if is_a_tool or (has_the_form_of_a_call and _TOOL_NAME.fullmatch(first_word)):
        arguments = _arguments_in(rest, first_word)
        return Action(kind=ActionKind.TOOL_CALL, name=first_word, arguments=arguments)
    return Action(kind=ActionKind.MESSAGE, content=line)


def _arguments_in(text: str, tool: str) -> Json:
    with suppress(ValueError):
        arguments = from_json((text or "{}").encode(), allow_inf_nan=False)
        if isinstance(arguments, dict):
            return arguments
    raise UsageError(f'the arguments must be a JSON object, as in: {tool} {{"key": "value"}}')


def _typed_lines(tools: Collection[str]) -> Iterator[str]:
    with suppress(ImportError):  # Windows has no readline
        import readline

        def completion(start: str, number: int) -> str | None:
            matches = [word for word in [*tools, *_COMMANDS] if word.startswith(start)]
            return matches[number] if number < len(matches) else None

        readline.set_completer(completion)
        readline.set_completer_delims(" ")
        readline.parse_and_bind("tab: complete")
    with suppress(EOFError):
        while True:
            yield input("> ")


def _piped_lines() -> Iterator[str]:
    stream = cast(io.BufferedReader, sys.stdin.buffer)
    try:
        yield from io.TextIOWrapper(stream, encoding_of(stream.peek(4)))
    except UnicodeError as error:
        raise UsageError("the input is not UTF-8 text. Save it as UTF-8.") from error
