"""A candidate's process: it imports the agent once, and forks copies of itself to play episodes.

wmo sends a line of JSON for each order, and gets one back. When its pipe closes, all ends.
"""

import gc
import importlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from . import direct_calls, episode
from .leftovers import Leftovers
from .loading import Loaded, LoadError, load
from .network import Network
from .protocols import Json
from .shared_files import SharedFiles
from .world import Channel, GuestWorld


class Forker:
    def __init__(
        self, loaded: Loaded, world: GuestWorld, network: Network, shared: SharedFiles
    ) -> None:
        shared.settle()
        self._shared = shared
        self._loaded, self._world, self._network = loaded, world, network
        self._leftovers = Leftovers(loaded)
        self._folders: dict[int, str] = {}  # by process id

    def fork(self, address: str, preload: list[str], pipes: list[int]) -> Json:
        _import_all(preload)
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        folder = tempfile.mkdtemp(prefix="episode-")
        gc.freeze()  # so that the copy's collector leaves the shared pages alone
        pid = os.fork()
        if pid == 0:
            try:
                gc.enable()
                os.setpgid(0, 0)
                for pipe in pipes:
                    os.close(pipe)
                self._world.channel = Channel(connection)
                self._shared.own_folder = Path(folder).resolve()
                episode.serve(
                    self._loaded, self._world, self._network, self._leftovers, self._shared
                )
            finally:
                os._exit(1)
        with suppress(OSError):  # the copy does the same, and either may come first
            os.setpgid(pid, pid)
        connection.close()
        self._folders[pid] = folder
        return {"pid": pid}

    def end(self, pid: int) -> Json:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        status = 0
        with suppress(ChildProcessError):
            _, status = os.waitpid(pid, 0)
        shutil.rmtree(self._folders.pop(pid, ""), ignore_errors=True)
        return {"status": os.waitstatus_to_exitcode(status)}

    def end_all(self) -> None:
        for pid in list(self._folders):
            self.end(pid)


def main() -> None:
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # the agent may read and print as it likes
        os.dup2(nowhere, stream)

    def reply(message: Json) -> None:
        print(json.dumps(message), file=replies, flush=True)

    setup = json.loads(orders.readline())
    world = GuestWorld(setup["delegate"], setup["live"])
    network = Network(setup["variables"], world, guarded=not setup["live"])
    shared = SharedFiles()
    gc.disable()  # an import makes many objects and little garbage
    try:
        loaded = load(setup, world)
    except LoadError as error:
        reply({"error": str(error), "blocked": network.blocked})
        return
    direct_calls.take_over(loaded, world)
    forker = Forker(loaded, world, network, shared)
    reply({"blocked": network.blocked})
    try:
        for line in orders:
            order = json.loads(line)
            if order["do"] == "fork":
                pipes = [orders.fileno(), replies.fileno()]
                reply(forker.fork(order["address"], order["preload"], pipes))
            elif order["do"] == "end":
                reply(forker.end(order["pid"]))
            else:
                return
    finally:
        forker.end_all()
        _end_strays(os.environ["WMO_TOKEN"])


def _end_strays(token: str) -> None:
    """A process that has left its episode's group still has the token among its variables."""
    for variables in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"WMO_TOKEN={token}".encode() in variables.read_bytes().split(b"\0"):
                os.kill(int(variables.parent.name), signal.SIGKILL)


def _import_all(modules: list[str]) -> None:
    """Import here what an episode had to, so that later ones need not."""
    for name in modules:
        if name not in sys.modules:
            with suppress(Exception):
                importlib.import_module(name)


try:
    main()
finally:
    os._exit(0)  # without waiting for the agent's threads
