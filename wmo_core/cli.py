"""The `wmo` shell: find the command, run it, print its report and choose the exit status."""

from __future__ import annotations

import argparse
import gc
import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NoReturn

from wmo_core import listing, terminal
from wmo_core.context import Context
from wmo_core.errors import UsageError, WmoError, describe, nearest, suggest
from wmo_core.protocols.commands import Command, Report

INTERRUPTED = 130
HELP_FLAGS = ("-h", "--help")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        shared, rest = _shared_flags().parse_known_args(words)
        context = Context(shared.root, debug=shared.debug)
        context.check_settings()
        report = _dispatch(context, rest, as_json=shared.json)
        _print(report, as_json=shared.json)
        return report.exit_status
    except KeyboardInterrupt:
        terminal.say("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if isinstance(error, BrokenPipeError) and terminal.has_lost_its_reader(sys.stdout):
            terminal.silence(sys.stdout)  # a command was streaming to `head`, which has had enough
            return 0
        if "--debug" in words:
            terminal.say(traceback.format_exc().rstrip())
        if isinstance(error, WmoError):
            terminal.say(f"error: {error}")
            return error.exit_status
        terminal.say(f"error: {describe(error)}\nRun again with --debug to see where.")
        return 1


def script() -> NoReturn:
    """The console script. Being told to stop is the same as Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(20_000)  # at the default, 7% of an episode's CPU goes on finding few cycles
    status = main()
    if status == INTERRUPTED:
        os._exit(status)  # all is saved; do not wait for threads that are stuck in a model call
    sys.exit(status)


def _print(report: Report, *, as_json: bool) -> None:
    terminal.say("", passing=True)  # erase the last progress line
    try:
        if as_json:
            print(json.dumps(report.data, indent=2, allow_nan=False), flush=True)
        elif report.text:
            print(terminal.printable(report.text), flush=True)
    except BrokenPipeError:  # the exit status stands, whether or not anyone reads to the end
        terminal.silence(sys.stdout)


def _shared_flags() -> argparse.ArgumentParser:
    parser = _Parser(prog="wmo", add_help=False, allow_abbrev=False)
    group = parser.add_argument_group("options of every command")
    root = os.environ.get("WMO_ROOT") or ".wmo"
    group.add_argument("--root", default=root, metavar="DIR", help="where data is kept (.wmo)")
    group.add_argument("--json", action="store_true", help="print one JSON document")
    group.add_argument("--debug", action="store_true", help="show logs and tracebacks")
    return parser


def _dispatch(context: Context, words: list[str], *, as_json: bool) -> Report:
    """Run the command that the first one or two words name. It may be written `PLUGIN/NAME`."""
    first, *rest = words or ["--help"]
    if first == "--plugins":
        return listing.plugins(context.registry)
    if first == "--version":
        return listing.version()
    if first in HELP_FLAGS:
        return listing.commands(context.registry, group="")
    names = {component.name for _, component in context.registry.components("command")}
    bare = first.rpartition("/")[2]
    if rest and f"{bare} {rest[0]}" in names:
        return _run(context, f"{first} {rest[0]}", rest[1:], as_json=as_json)
    if bare in names:
        return _run(context, first, rest, as_json=as_json)

    group = [name for name in names if name.startswith(f"{bare} ")]  # as `runs list` is in `runs`
    if not group:
        first_words = [name.split()[0] for name in names]
        raise _unknown_command(context, first, [*first_words, "--plugins", "--version", "--help"])
    if rest and rest[0] not in HELP_FLAGS:
        raise _unknown_command(context, f"{bare} {rest[0]}", group)
    return listing.commands(context.registry, group=bare)


def _unknown_command(context: Context, name: str, known: list[str]) -> UsageError:
    hint = suggest(name, known)
    return UsageError(f'unknown command "{name}". {hint}{context.registry.unloaded()}')


def _run(context: Context, name: str, words: list[str], *, as_json: bool) -> Report:
    summary = context.registry.find("command", name).summary
    parser = _Parser(
        f"wmo {name}", description=summary, parents=[_shared_flags()], allow_abbrev=False
    )
    with redirect_stdout(sys.stderr):
        command = context.create(Command, name)
    command.configure(parser)
    args = _parse(parser, words)
    args.root, args.json, args.debug = context.root, as_json, context.debug
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a stray print is not the JSON
        report = command.run(args)
    if not isinstance(report, Report):
        raise WmoError(f"the command {name} must return a Report, and returned {report!r:.60}.")
    return report


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A command's arguments. One with `--model` also gets `--provider`, unless it has its own."""
    flags = [flag for action in parser._actions for flag in action.option_strings]
    adds_provider = "--model" in flags and "--provider" not in flags
    if adds_provider:
        parser.add_argument("--provider", metavar="P", help="makes --model M mean P:M")
    args, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        flag = unknown[0].partition("=")[0]
        hint = suggest(flag, flags) if nearest(flag, flags) else f"See {parser.prog} --help."
        raise UsageError(f'unknown argument "{unknown[0]}". {hint}')
    if adds_provider and args.provider:
        if not args.model:
            raise UsageError("--provider needs --model, the name of one of its models.")
        prefix = f"{args.provider}:"
        args.model = prefix + args.model.removeprefix(prefix)
    return args
