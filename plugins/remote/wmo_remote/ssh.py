"""The `ssh` backend: a host that is reached with the system's ssh and the user's own config."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from secrets import token_hex

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from wmo_core import Context, HostBackend, InfrastructureError, RemoteHost, UsageError

_ADDRESS = re.compile(
    r"(?P<user>[\w.][\w.@+-]*@)?(?:\[(?P<ip>[\w:.%]+)\]|(?P<name>\w[\w.-]*))(?::(?P<port>\d{1,5}))?"
)
_SSH_FAILED = 255
_SETTINGS = (
    "BatchMode=yes",
    "ServerAliveInterval=10",
    "RemoteCommand=none",
    # Untried code runs there, so it gets no way back.
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    # One connection serves a run's many short commands.
    "ControlMaster=auto",
    "ControlPersist=15",
)


def known_hosts(context: Context, lease: str) -> Path:
    """The file that keeps the host key of a machine that was started for a lease."""
    return context.root.absolute() / "leases" / f"{lease}.known_hosts"


class SshBackend(HostBackend):
    class Options(BaseModel):
        host: str = ""
        port: int | None = Field(None, ge=1, le=65535)
        key: Path | None = None
        config: Path | None = None
        slots: PositiveInt = 8
        workspace_root: str = ""
        health_timeout_seconds: PositiveFloat = 10
        keep_warm: bool = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        options = self.options
        given = context.arg or options.host
        match = _ADDRESS.fullmatch(given)
        if not match or not 0 < int(match["port"] or 22) < 65536:
            raise UsageError(f'"{given}" is not an address for ssh. Write ssh:USER@HOST[:PORT].')
        for file in filter(None, (options.key, options.config)):
            if not file.expanduser().is_file():
                raise UsageError(f"options of [backend.ssh]: there is no file {file}.")
        machine = SshMachine(
            (match["user"] or "") + (match["ip"] or match["name"]),
            port=int(match["port"]) if match["port"] else options.port,
            key=options.key,
            config=options.config,
            connect_timeout=options.health_timeout_seconds,
        )
        self._host = RemoteHost(given, machine, options.slots, options.workspace_root)

    def hosts(self) -> list[RemoteHost]:
        return [self._host]


class SshMachine:
    """A `Machine` that is reached with the system's ssh.

    With `host_key_file`, the host's first key is trusted and kept in that file.
    """

    def __init__(
        self,
        address: str,
        *,
        port: int | None,
        key: Path | None,
        config: Path | None = None,
        host_key_file: Path | None = None,
        connect_timeout: float = 10,
    ) -> None:
        flags = []
        if config:
            flags += ["-F", str(config.expanduser())]
        if port:
            flags += ["-p", str(port)]
        if key:
            flags += ["-i", str(key.expanduser())]
        # A socket's path must be short, which a temporary folder's may not be.
        settings = [*_SETTINGS, f"ControlPath=/tmp/wmo-ssh-{token_hex(8)}"]
        settings.append(f"ConnectTimeout={max(1, round(connect_timeout))}")
        if host_key_file:
            file = str(host_key_file).replace("%", "%%")
            settings += ["StrictHostKeyChecking=accept-new", f'UserKnownHostsFile="{file}"']
        self._address = address
        self._by_hand = shlex.join(["ssh", *flags, address])
        self._ssh = ["ssh", "-T", *flags, *(f"-o{setting}" for setting in settings), "--", address]

    def __call__(self, command: str, stdin: bytes, timeout: float, /) -> bytes:
        # The shared connection outlives the command. So its process group, which may hold a jump
        # host's ssh, is not killed, and errors go to a file: it would hold a pipe open.
        with tempfile.TemporaryFile() as errors:
            try:
                done = subprocess.run(
                    [*self._ssh, command],
                    input=stdin,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    timeout=timeout,
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                raise UsageError("ssh is not on the path. Install OpenSSH's client.") from error
            except subprocess.TimeoutExpired as error:
                raise InfrastructureError(f"no answer came in {timeout:g} s.") from error
            if done.returncode == _SSH_FAILED:
                errors.seek(0)
                raise InfrastructureError(self._explain(errors.read().decode(errors="replace")))
        return done.stdout

    def _explain(self, complaint: str) -> str:
        if "IDENTIFICATION HAS CHANGED" in complaint:
            remedy = re.search(r"ssh-keygen -f .*\S", complaint)
            return (
                f"the host key of {self._address} has changed. If you expected that, remove the "
                f"old one with: {remedy[0] if remedy else 'ssh-keygen -R HOST'}"
            )
        if "Host key verification failed" in complaint:
            return f"the host key of {self._address} is unknown. Accept it with: {self._by_hand}"
        last = complaint.strip().rpartition("\n")[2].strip(" .\r") or "the connection closed"
        return f"{last}. Check it with: {self._by_hand}"
