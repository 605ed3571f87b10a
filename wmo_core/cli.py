"""The `wmo` shell: find the command, run it, print its report and choose the exit status."""

from __future__ import annotations

import argparse
import gc
import json
import os
import signal
import sys
import traceback
import weakref
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import NoReturn

from wmo_core import listing, streams, terminal
from wmo_core.context import Context
from wmo_core.errors import UsageError, WmoError, describe, nearest, suggest
from wmo_core.masking import Secrets
from wmo_core.protocols.commands import Command, Report
from wmo_core.roots import default_root
from wmo_core.systems import require_posix

INTERRUPTED = 130
CUT_OFF = 141  # what a shell shows for any program that a closed pipe has stopped
HELP_FLAGS = ("-h", "--help")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


class _DeliberateExit(SystemExit):
    """An exit that a command chose itself, as after `--help`, and not some code that it called."""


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
    except _DeliberateExit:
        raise
    except streams.ReaderGone:
        return CUT_OFF
    except KeyboardInterrupt:
        terminal.say("Interrupted.")
        return INTERRUPTED
    except BaseException as error:
        if isinstance(error, BrokenPipeError) and streams.stdout_has_lost_its_reader():
            return CUT_OFF
        return _explain(error, debug="--debug" in words)


def script() -> NoReturn:
    """The console script. Being told to stop, or losing the terminal, is the same as Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Windows has no such signal, and nohup has it ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)
    stdout = streams.guard_standard_streams()
    terminal.start_clock()
    gc.set_threshold(20_000)  # at the default, 7% of an episode's CPU goes on finding few cycles
    try:
        status = main()
    except _DeliberateExit as chosen:
        status = _status_of(chosen)
    status = _after_last_output(stdout, status)
    if status in (INTERRUPTED, CUT_OFF):
        _remove_temporary_folders()
        os._exit(status)  # all is saved; do not wait for threads that are stuck in a model call
    if status and status % 256 == 0:  # a shell sees only the lowest byte
        status = 1
    sys.exit(status)


def _remove_temporary_folders() -> None:
    """Run the finalizers that an ordinary exit would. A `TemporaryDirectory` is removed by one."""
    for finalizer in gc.get_objects():
        if type(finalizer) is weakref.finalize and finalizer.atexit:
            with suppress(Exception):
                finalizer()


def _hang_up(*_: object) -> None:
    """Stop as on SIGTERM, for which a server has its own handler.

    A closing terminal sends SIGHUP twice, and the second must not cut the saving short.
    """
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.raise_signal(signal.SIGTERM)


def _explain(error: BaseException, *, debug: bool) -> int:
    """Tell the user why the command failed, and give its exit status."""
    if debug:
        terminal.say(traceback.format_exc().rstrip())
    if isinstance(error, WmoError):
        terminal.say(f"error: {error}")
        return error.exit_status
    cause = describe(error)
    if isinstance(error, SystemExit):
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = (
            f"{place.filename} line {place.lineno} called exit({error.code!r}) before the work "
            "was done. Return or raise an error there."
        )
    terminal.say(f"error: {cause}\nRun again with --debug to see where.")
    return 1


def _status_of(chosen: SystemExit) -> int:
    """The status that Python gives to `sys.exit()`, `sys.exit(3)` and `sys.exit("message")`."""
    if chosen.code is None:
        return 0
    if isinstance(chosen.code, int):
        return chosen.code
    terminal.say(str(chosen.code))
    return 1


def _after_last_output(stdout: streams.StandardOutput, status: int) -> int:
    """Output that was lost, as on a full disk, is a failure. Output that nobody wanted is not."""
    stdout.command_has_ended()
    terminal.silence_clock()
    if not sys.stdout.closed:
        sys.stdout.flush()
    if stdout.error is None or isinstance(stdout.error, BrokenPipeError):
        return status
    terminal.say(f"error: cannot write to stdout: {stdout.error.strerror}. Send it elsewhere.")
    return status or 1


def _print(report: Report, *, as_json: bool) -> None:
    terminal.say("", passing=True)  # erase the last progress line
    secrets = Secrets.known()
    try:
        if as_json:
            print(json.dumps(secrets.masked(report.data), indent=2, allow_nan=False), flush=True)
        elif report.text:
            print(terminal.printable(secrets.mask(report.text)), flush=True)
    except (BrokenPipeError, streams.ReaderGone):  # the exit status stands, read or not
        terminal.silence(sys.stdout)


def _shared_flags() -> argparse.ArgumentParser:
    parser = _Parser(prog="wmo", add_help=False, allow_abbrev=False)
    group = parser.add_argument_group("options of every command")
    root = str(default_root())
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
    component = context.registry.find("command", name)
    parser = _Parser(
        f"wmo {name}", description=component.summary, parents=[_shared_flags()], allow_abbrev=False
    )
    with redirect_stdout(sys.stderr):
        command = context.create(Command, name)
    command.configure(parser)
    try:
        args = _parse(parser, words)
    except SystemExit as stop:  # a flag such as --help has done its work
        raise _DeliberateExit(stop.code) from None
    if component.needs_posix:
        require_posix(f"wmo {name}")
    args.root, args.json, args.debug = context.root, as_json, context.debug
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a stray print is not the JSON
        try:
            report = command.run(args)
        except SystemExit as stop:
            if _is_the_commands_own(stop, command):
                raise _DeliberateExit(stop.code) from None
            raise
    if not isinstance(report, Report):
        raise WmoError(f"the command {name} must return a Report, and returned {report!r:.60}.")
    return report


def _is_the_commands_own(stop: SystemExit, command: Command) -> bool:
    """Whether the exit passed through no code but that of the command's package."""
    package = type(command).__module__.partition(".")[0]
    _shell, *frames = (frame for frame, _ in traceback.walk_tb(stop.__traceback__))
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    packages = {module.partition(".")[0] for module in modules}
    return packages - sys.stdlib_module_names == {package}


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
