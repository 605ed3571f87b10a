"""The `dask` backend: each thread of each worker is a slot for a benchmark run or an episode."""

import io
import pickle
import shlex
import tarfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from distributed import Client
from pydantic import BaseModel, PositiveFloat

from wmo_core import Context, HostBackend, InfrastructureError, RemoteHost, UsageError, describe
from wmo_remote.dask import worker

_TIME_TO_COPY = 600
_GLANCE = 0.5


class DaskBackend(HostBackend):
    class Options(BaseModel):
        address: str = ""
        connect_timeout_seconds: PositiveFloat = 5
        health_timeout_seconds: PositiveFloat = 30

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._address = context.arg or self.options.address
        if not self._address:
            raise UsageError("the backend dask needs a scheduler. Write dask:tcp://HOST:8786.")
        self._client: Client | None = None
        self._connecting = threading.Lock()
        self._copies: dict[tuple[str, Path | None], str] = {}
        self._copying: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def hosts(self) -> list[RemoteHost]:
        """Our folders are inside the workers' own, which dask clears after one that dies."""
        patience = self.options.health_timeout_seconds
        deadline = time.monotonic() + patience
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise InfrastructureError(
                    f"{self._address} has had no worker for {patience:g} s. "
                    f"Start one with: dask worker {self._address}"
                )
            self.context.say(f"Waiting for a worker to join {self._address}", passing=True)
            time.sleep(_GLANCE)
        return [
            RemoteHost(
                address, partial(self._shell, address), about["nthreads"], about["local_directory"]
            )
            for address, about in workers.items()
        ]

    def call(
        self, target: str, given: Any, folder: Path | None, answer: Callable[[Any], Any]
    ) -> Any:
        with self.fleet.slot() as host:
            say = partial(self._on, host.address, worker.converse, token_hex(8))
            begin = pickle.dumps(("begin", (target, given, self._copy(host, folder))))
            kind, value = pickle.loads(say(begin))
            while kind == "ask":
                try:
                    reply = pickle.dumps(("value", answer(value)))
                except Exception as error:
                    reply = worker.packed_error(error)
                except BaseException:
                    worker.in_thread(partial(say, pickle.dumps(("stop", None))))
                    raise
                kind, value = pickle.loads(say(reply))
        if kind == "error":
            raise value
        return value

    def close(self) -> None:
        super().close()
        with self._connecting:
            if self._client:
                self._client.close(timeout=self.options.connect_timeout_seconds)

    def _copy(self, host: RemoteHost, folder: Path | None) -> str:
        with self._copying[host.folder]:
            if (host.folder, folder) not in self._copies:
                place = f"{host.folder}/{token_hex(4)}/{folder.name if folder else 'empty'}"
                quoted = shlex.quote(place)
                unpack = f"mkdir -p {quoted} && tar -xzf - -C {quoted} 2>&1 && echo done"
                said = host.machine(unpack, _archive(folder), _TIME_TO_COPY).decode(
                    errors="replace"
                )
                if not said.endswith("done\n"):
                    raise InfrastructureError(
                        f"cannot copy {folder} to {host.address}: {said:.200}"
                    )
                self._copies[host.folder, folder] = place
            return self._copies[host.folder, folder]

    def _shell(self, address: str, command: str, stdin: bytes, timeout: float) -> bytes:
        return self._on(address, worker.shell, command, stdin, timeout)

    def _on(self, address: str, function: Callable[..., Any], *arguments: Any) -> bytes:
        """Call a worker directly. As a task, it would be run again without our knowing."""
        client = self._connected()
        running = worker.in_thread(partial(client.run, function, *arguments, workers=[address]))
        while not wait([running], _GLANCE).done:
            if address not in self._workers():
                raise InfrastructureError(f"the worker {address} has left the cluster")
        if isinstance(error := running.exception(), ImportError):
            raise UsageError(
                f"the worker {address} cannot import {error.name or 'wmo'}. Start it from an "
                "environment that has this version of wmo."
            )
        if error:
            raise InfrastructureError(f"the worker {address} is lost ({describe(error):.200})")
        return bytes(running.result()[address])

    def _workers(self) -> dict[str, Any]:
        client = self._connected()
        try:
            if client.status == "running":
                return dict(client.scheduler_info(n_workers=-1)["workers"])
        except Exception as error:
            self.context.log.debug("the scheduler did not answer", exc_info=error)
        raise InfrastructureError(f"the scheduler at {self._address} is lost")

    def _connected(self) -> Client:
        with self._connecting:
            if self._client is None:
                try:
                    self._client = Client(
                        self._address,
                        timeout=self.options.connect_timeout_seconds,
                        set_as_default=False,
                    )
                except (ValueError, TypeError) as error:
                    raise UsageError(
                        f'cannot use "{self._address}" as a scheduler: {error}. Write dask:tcp://HOST:8786.'
                    ) from error
                except OSError as error:
                    raise InfrastructureError(
                        f"no scheduler answers at {self._address}. Start one with: dask scheduler"
                    ) from error
            return self._client


def _archive(folder: Path | None) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for file in sorted(folder.iterdir()) if folder else ():
            archive.add(file, file.name)
    return data.getvalue()
