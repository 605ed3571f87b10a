"""Real places to run candidates, all on loopback: sshd, `wmo worker` and a dask cluster."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

GUARD = Path(__file__).resolve().parent / "guard"
SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
CANARY = "canary-0123456789abcdef"
WMO = [sys.executable, "-m", "wmo_core"]


@dataclass
class Place:
    """A backend's spec, the variables that it needs, and where it keeps its files."""

    spec: str
    env: dict = field(default_factory=dict)
    folder: Path | None = None
    processes: list = field(default_factory=list)

    def leftovers(self):
        return sorted(self.folder.rglob("wmo-*")) if self.folder else []


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, log, **env):
    """A server with no more of our environment than it needs, and a key of its own."""
    plain = {"PATH": os.environ["PATH"], "PYTHONPATH": str(GUARD), "HOME": str(log.parent)}
    with log.open("ab") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=file,
            stderr=file,
            cwd=log.parent,
            env={**plain, "ITS_OWN_KEY": CANARY, **env},
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def sshd(home):
    (work := home / "work").mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / key], check=True)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    port, log = free_port(), home / "sshd.log"
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": home / "host",
        "AuthorizedKeysFile": home / "user.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "SetEnv": f"TMPDIR={work} HOME={home} ITS_OWN_KEY={CANARY}",
    }
    (home / "sshd_config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
    (home / ".bashrc").write_text("echo Welcome, and mind the greeting\n")
    (home / "known").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    (home / "config").write_text(
        f"Host box\n  HostName 127.0.0.1\n  Port {port}\n"
        f"Host *\n  IdentityFile {home / 'user'}\n  UserKnownHostsFile {home / 'known'}\n"
    )
    with running([SSHD, "-De", "-f", home / "sshd_config"], log) as process:
        until(lambda: "listening" in log.read_text())
        spec = f"ssh:{getpass.getuser()}@127.0.0.1:{port}"
        yield Place(spec, {"WMO_BACKEND_SSH_CONFIG": str(home / "config")}, work, [process])


@contextmanager
def worker(home, *flags):
    (work := home / "work").mkdir()
    log, env = home / "worker.log", {"WMO_WORKER_TOKEN": CANARY}
    with running([*WMO, "worker", "--port", 0, *flags], log, TMPDIR=str(work), **env) as process:
        spec = until(lambda: re.search(r"(manual:\S+)\n", log.read_text()))[1]
        yield Place(spec, env, work, [process])


class Cluster:
    """A scheduler, and workers in processes and folders of their own."""

    def __init__(self, home, stack):
        self._home, self._stack = home, stack
        (home / "work").mkdir()
        self.address = f"tcp://127.0.0.1:{free_port()}"
        self._log = home / "scheduler.log"
        flags = ["--host", self.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self._start("scheduler", flags, self._log)
        self.place = Place(f"dask:{self.address}", {}, home / "work")

    def add_workers(self, count, threads=1):
        flags = ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--nthreads", threads]
        flags += ["--dashboard-address", "127.0.0.1:0", "--local-directory", self.place.folder]
        log = self._home / "workers.log"
        new = [self._start("worker", [self.address, *flags], log) for _ in range(count)]
        self.place.processes += new
        wanted = len(self.place.processes)
        until(lambda: self._log.read_text().count("Starting worker compute stream") >= wanted, 120)
        return new

    def _start(self, what, flags, log):
        command = [sys.executable, "-m", f"distributed.cli.dask_{what}", *flags]
        # The profiler and the monitors would be most of an idle cluster's work.
        quiet = {"profile": {"enabled": False}}
        admin = {"tick": {"interval": "1s", "limit": "1h"}, "system-monitor": {"interval": "5s"}}
        config = self._home / "dask.yaml"
        config.write_text(json.dumps({"distributed": {"worker": quiet, "admin": admin}}))
        return self._stack.enter_context(running(command, log, DASK_CONFIG=str(config)))


def certificate(home):
    """A file with a certificate for 127.0.0.1, and its key."""
    file = home / "loopback.pem"
    subject = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    made = subprocess.run(["openssl", "req", "-x509", *subject, *key], capture_output=True)
    file.write_bytes(made.stdout)
    return file
