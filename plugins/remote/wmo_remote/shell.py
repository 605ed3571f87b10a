"""Call the functions of machine.sh on another machine, and lease a checkout through them."""

import os
import posixpath
import re
import shlex
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib.resources import files
from secrets import token_hex
from typing import Protocol

from wmo_core import Finished, InfrastructureError, Machine, WmoError

TIMEOUT = 600  # for wmo's own scripts
_MAX_OUTPUT = 4 << 20
_COPY_TIMEOUT = 1800
_REMOVE_TIMEOUT = 60
_LONGEST_COMMAND = 24 * 3600
_SECONDS_TO_REPLY = 60  # after a command's own time limit
_SOURCE = files("wmo_remote").joinpath("machine.sh").read_text(encoding="utf-8")
# With no comments or indentation, since the other machine's shell reads it a byte at a time.
_FUNCTIONS = re.sub(r"(?m)^(#.*\n|\s+)", "", _SOURCE)
# The script is the first line of the input and not an argument, since it may hold the user's
# keys, and since every login shell can parse this.
_RUN_FIRST_LINE = """exec sh -c 'read -r line && eval "$(printf %b "$line")"'"""


def call(machine: Machine, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> bytes:
    """Run a script that may use the functions of machine.sh, and return what it prints.

    A random mark sets that apart from a login's greeting, and shows that the script ended. The
    machine prints: greeting MARK output MARK status errors MARK.
    """
    mark = token_hex(8)
    framed = f"""{_FUNCTIONS}
        exec 3>&1
        printf {mark}
        complaint=$(exec 2>&1 >&3 3>&-; set -e\n{script}\n)
        printf '{mark}%s %s{mark}' $? "$complaint"
    """
    line = os.fsencode(framed).replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
    parts = machine(_RUN_FIRST_LINE, line + b"\n" + stdin, timeout).split(mark.encode())
    if len(parts) != 4:
        greeting = parts[0].decode(errors="replace").strip()[-200:]
        detail = f": {greeting}" if greeting else ""
        raise InfrastructureError(f"its shell ended early{detail}")
    output, ending = parts[1:3]
    status, _, complaint = ending.decode(errors="replace").partition(" ")
    if status != "0":
        raise InfrastructureError(" ".join(complaint.split())[-300:] or f"exit status {status}")
    return output


def command_line(*words: object) -> str:
    """The words, each quoted for a shell."""
    return shlex.join(map(str, words))


class ScriptRunner(Protocol):
    """`call`, bound to one machine."""

    def __call__(self, script: str, stdin: bytes = b"", timeout: float = ...) -> bytes: ...


class Slot(Protocol):
    """A lease's share of its machine."""

    def give_back(self) -> None:
        """Safe to repeat."""

    def take_again(self) -> bool:
        """False if the machine is busy or gone."""


class ShellLease:
    """A `Lease` and `ReusableLease` in the folder `home` of another machine."""

    def __init__(self, call: ScriptRunner, home: str, slot: Slot) -> None:
        self.folder = f"{home}/checkout"
        self.scratch = f"{home}/scratch"
        self._call = call
        self._home = home
        self._slot = slot
        self._release_lock = threading.Lock()
        self._released = False

    def run(
        self, command: str, *, env: Mapping[str, str], stdin: str = "", timeout: float | None = None
    ) -> Finished:
        seconds = timeout or _LONGEST_COMMAND
        exports = [command_line("export", f"{name}={value}") for name, value in env.items()]
        start = "\n".join([*exports, command_line("exec", "/bin/sh", "-c", command)])
        job = f"{self._home}/job-{token_hex(4)}"
        script = f"start={shlex.quote(start)}\n"
        script += command_line("run", job, self.folder, f"{seconds:.3f}", _MAX_OUTPUT)
        reply = self._call(script, stdin.encode(errors="replace"), seconds + _SECONDS_TO_REPLY)
        if self._released:  # then we killed it, which is not the candidate's fault
            raise InfrastructureError("the lease was released while its command ran")
        return _parse_run_reply(reply)

    def fetch(self, folder: str, *, limit: int, skip: Collection[str] = ()) -> dict[str, bytes]:
        mark = token_hex(8)
        skipped = f"/{'/'.join(skip)}/"
        path = posixpath.join(self.folder, folder)
        reply = self._call(command_line("fetch", path, mark, limit, skipped))
        fetched = {}
        for file in reply.split(mark.encode())[1:]:
            name, _, data = file.partition(b"\0")
            fetched[os.fsdecode(name)] = data
        return fetched

    def save(self) -> None:
        self._call(command_line("save", self._home), timeout=_COPY_TIMEOUT)

    def pause(self) -> None:
        self._slot.give_back()

    def restore(self) -> bool:
        if not self._slot.take_again():
            return False
        reply = self._call(command_line("restore", self._home), timeout=_COPY_TIMEOUT)
        return reply.strip() == b"restored"

    def release(self) -> None:
        with self._release_lock:
            if self._released:
                return
            self._released = True
        try:
            with suppress(WmoError):  # what is left goes with the machine's whole folder
                self._call(command_line("remove", self._home), timeout=_REMOVE_TIMEOUT)
        finally:
            self._slot.give_back()


def _parse_run_reply(reply: bytes) -> Finished:
    """`run` in machine.sh prints a line with the status and stdout's size, then each stream."""
    header, _, streams = reply.partition(b"\n")
    status, size = header.split()
    stdout = streams[: int(size)].decode(errors="replace")
    stderr = streams[int(size) :].decode(errors="replace")
    return Finished(None if status == b"late" else int(status), stdout, stderr)
