"""The `modal` backend."""

import math
from contextlib import suppress
from functools import partial

import modal
from modal.exception import AuthError, NotFoundError
from modal.stream_type import StreamType

from wmo_core import CloudBackend, Machine
from wmo_remote.clouds.options import Words

_CHUNK = 1 << 20  # the SDK buffers only so much input


class ModalBackend(CloudBackend):
    sign_in = "modal token new"
    refusals = (AuthError,)

    class Options(CloudBackend.Options):
        app_name: str = "wmo-sandbox"
        gpu: str | None = None
        region: str | None = None
        apt_install: Words = ()
        pip_install: Words = ()

    def verify(self) -> None:
        modal.Client.from_env().hello()

    def start(self, name: str) -> Machine:
        options = self.options
        image = modal.Image.debian_slim().apt_install("git", *options.apt_install)
        sandbox = modal.Sandbox.create(
            app=modal.App.lookup(options.app_name, create_if_missing=True),
            name=name,
            image=image.pip_install(*options.pip_install) if options.pip_install else image,
            timeout=options.timeout_seconds,
            gpu=options.gpu,
            region=options.region,
        )
        return partial(_run, sandbox)

    def stop(self, name: str) -> None:
        with suppress(NotFoundError):
            modal.Sandbox.from_name(self.options.app_name, name).terminate()


def _run(sandbox: modal.Sandbox, command: str, stdin: bytes, timeout: float) -> bytes:
    process = sandbox.exec(
        "sh", "-c", command, text=False, stderr=StreamType.DEVNULL, timeout=math.ceil(timeout)
    )
    for start in range(0, len(stdin), _CHUNK):
        process.stdin.write(stdin[start : start + _CHUNK])
        process.stdin.drain()
    process.stdin.write_eof()
    process.stdin.drain()
    return process.stdout.read()
