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
from wmo_core.errors import UsageError, WmoError, describe, suggest
from wmo_core.protocols.commands import Command, Report

__all__ = ["main"]

INTERRUPTED = 130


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
        terminal.say("", passing=True)
        if shared.json:
            print(json.dumps(report.data, indent=2, allow_nan=False), flush=True)
        elif report.text:
            print(terminal.printable(report.text), flush=True)
        return report.exit_status
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        terminal.say("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if "--debug" in words:
            traceback.print_exc()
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


def _shared_flags() -> argparse.ArgumentParser:
    parser = _Parser(prog="wmo", add_help=False, allow_abbrev=False)
    group = parser.add_argument_group("options of every command")
    root = os.environ.get("WMO_ROOT") or ".wmo"
    group.add_argument("--root", default=root, metavar="DIR", help="where data is kept (.wmo)")
    group.add_argument("--json", action="store_true", help="print one JSON document")
    group.add_argument("--debug", action="store_true", help="show logs and tracebacks")
    return parser


def _dispatch(context: Context, words: list[str], *, as_json: bool) -> Report:
    if words[:1] == ["--plugins"]:
        return listing.plugins(context.registry)
    if words[:1] == ["--version"]:
        return listing.version()
    names = {component.name for _, component in context.registry.components("command")}
    owner, slash, first = words[0].rpartition("/") if words else ("", "", "")
    for length in (2, 1):
        name = " ".join([first, *words[1:length]])
        if name in names and len(words) >= length:
            return _run(context, owner + slash + name, words[length:], as_json=as_json)
    group = [first] if any(name.startswith(f"{first} ") for name in names) else []
    asked = words[len(group) :][:1]
    if asked in ([], ["-h"], ["--help"]):
        return listing.commands(context.registry, " ".join(group))
    known = [n for n in names if n.startswith(first)] if group else [n.split()[0] for n in names]
    wrong = " ".join(group + asked)
    hint = suggest(wrong, known if group else [*known, "--plugins", "--version", "--help"])
    raise UsageError(f'unknown command "{wrong}". {hint}{context.registry.unloaded()}')


def _run(context: Context, name: str, words: list[str], *, as_json: bool) -> Report:
    summary = context.registry.find("command", name).summary
    parser = _Parser(
        f"wmo {name}", description=summary, parents=[_shared_flags()], allow_abbrev=False
    )
    with redirect_stdout(sys.stderr):
        command = context.create(Command, name)
    command.configure(parser)
    flags = [flag for action in parser._actions for flag in action.option_strings]
    if joins := "--model" in flags and "--provider" not in flags:
        parser.add_argument("--provider", metavar="P", help="makes --model M mean P:M")
    args, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        hint = suggest(unknown[0].partition("=")[0], flags)
        hint = hint if hint.startswith("Did") else f"See wmo {name} --help."
        raise UsageError(f'unknown argument "{unknown[0]}". {hint}')
    if joins and args.provider:
        if not args.model:
            raise UsageError("--provider needs --model, the name of one of its models.")
        args.model = f"{args.provider}:{args.model.removeprefix(f'{args.provider}:')}"
    args.root, args.json, args.debug = context.root, as_json, context.debug
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a stray print is not the JSON
        report = command.run(args)
    if not isinstance(report, Report):
        raise WmoError(f"the command {name} must return a Report, and returned {report!r:.60}.")
    return report
