"""Call the functions of machine.sh on another machine, and lease a checkout through them."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from importlib.resources import files
from secrets import token_hex
from typing import Protocol

from wmo_core import Finished, InfrastructureError, Machine

OWN_TIMEOUT = 600
_MAX_OUTPUT = 4 << 20
_LONGEST_COMMAND = 24 * 3600
_TIME_TO_ANSWER = 60
_SOURCE = files("wmo_remote").joinpath("machine.sh").read_text(encoding="utf-8")
_FUNCTIONS = re.sub(r"(?m)^(#.*\n|\s+)", "", _SOURCE)  # the far shell reads it a byte at a time
# The script is the first line of the input and not an argument, since it may hold the user's
# keys, and since every login shell can parse this.
_BOOT = """exec sh -c 'read -r line && eval "$(printf %b "$line")"'"""


def call(machine: Machine, script: str, stdin: bytes = b"", timeout: float = OWN_TIMEOUT) -> bytes:
    """What a script prints. Marks set it apart from a login's greetings, and show that it ended."""
    mark = token_hex(8)
    framed = f"""{_FUNCTIONS}
        exec 3>&1
        printf {mark}
        complaint=$(exec 2>&1 >&3 3>&-; set -e\n{script}\n)
        printf '{mark}%s %s{mark}' $? "$complaint"
    """
    line = os.fsencode(framed).replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
    output = machine(_BOOT, line + b"\n" + stdin, timeout)
    parts = output.split(mark.encode())
    if len(parts) != 4:
        greeting = parts[0].decode(errors="replace").strip()[-200:]
        raise InfrastructureError(f"its shell ended early{greeting and ': '}{greeting}")
    status, _, complaint = parts[2].decode(errors="replace").partition(" ")
    if status != "0":
        raise InfrastructureError(" ".join(complaint.split())[-300:] or f"exit status {status}")
    return parts[1]


def words(*values: object) -> str:
    return shlex.join(map(str, values))


class Caller(Protocol):
    def __call__(self, script: str, stdin: bytes = b"", timeout: float = ...) -> bytes: ...


class ShellLease:
    def __init__(self, call: Caller, home: str, give_back: Callable[[], None]) -> None:
        self.folder, self.scratch = f"{home}/checkout", f"{home}/scratch"
        self._call, self._home = call, home
        self._give_back = [give_back]

    def run(
        self, command: str, *, env: Mapping[str, str], stdin: str = "", timeout: float | None = None
    ) -> Finished:
        seconds = timeout or _LONGEST_COMMAND
        exports = [words("export", f"{name}={value}") for name, value in env.items()]
        start = "\n".join([*exports, words("exec", "/bin/sh", "-c", command)])
        job = f"{self._home}/job-{token_hex(4)}"
        script = f"start={shlex.quote(start)}\n"
        script += words("run", job, self.folder, f"{seconds:.3f}", _MAX_OUTPUT)
        output = self._call(script, stdin.encode(errors="replace"), seconds + _TIME_TO_ANSWER)
        if not self._give_back:  # then we killed it, which is not the candidate's fault
            raise InfrastructureError("the lease was released while its command ran")
        head, _, printed = output.partition(b"\n")
        status, size = head.split()
        out, err = (
            p.decode(errors="replace") for p in (printed[: int(size)], printed[int(size) :])
        )
        return Finished(None if status == b"late" else int(status), out, err)

    def fetch(self, folder: str, *, limit: int, skip: Collection[str] = ()) -> dict[str, bytes]:
        mark, skipped = token_hex(8), f"/{'/'.join(skip)}/"
        output = self._call(
            words("fetch", posixpath.join(self.folder, folder), mark, limit, skipped)
        )
        found = (file.partition(b"\0") for file in output.split(mark.encode())[1:])
        return {os.fsdecode(name): data for name, _, data in found}

    def release(self) -> None:
        try:
            give_back = self._give_back.pop()  # atomic, so that two threads release only once
        except IndexError:
            return
        give_back()
