"""The `daytona` backend."""

import os
from contextlib import suppress
from functools import cached_property, partial
from secrets import token_hex
from urllib.parse import urlsplit

from daytona import Daytona, DaytonaConfig, DaytonaV2Client
from daytona.v2 import AuthenticationError, NotFoundError, Sandbox
from pydantic import SecretStr

from wmo_core import CloudBackend, Machine, UsageError
from wmo_remote.clouds.options import revealed

_URL = "DAYTONA_V2_API_URL"


class DaytonaBackend(CloudBackend):
    sign_in = "export DAYTONA_API_KEY=..."
    refusals = (AuthenticationError,)

    class Options(CloudBackend.Options):
        api_key: SecretStr | None = None
        api_url: str | None = None
        target: str | None = None
        image: str | None = None
        sandbox_timeout_seconds: int | None = None
        # Accepted from evo's settings. Commands go through the SDK here, and not over ssh.
        ssh_host: str | None = None
        ssh_port: int = 22
        ssh_token_ttl_minutes: int = 60

    @cached_property
    def _client(self) -> DaytonaV2Client:
        if self.options.api_url:
            os.environ[_URL] = self.options.api_url  # the SDK takes it in no other way
        old = urlsplit(os.environ.get("DAYTONA_API_URL", "")).hostname
        if old and not old.endswith("daytona.io") and not os.environ.get(_URL):
            raise UsageError(
                f"Daytona's SDK ignores DAYTONA_API_URL, and would call its own cloud. Set {_URL}."
            )
        return Daytona(DaytonaConfig(api_key=revealed(self.options.api_key))).v2

    def verify(self) -> None:
        self._client.list(limit=1)

    def start(self, name: str) -> Machine:
        options = self.options
        sandbox = self.started[name] = self._client.create(
            options.image,
            name=name,
            region=options.target,
            lifecycle_policy={"timeout_seconds": options.timeout_seconds, "on_timeout": "delete"},
            wait_seconds=round(options.health_timeout_seconds),
            create_timeout_seconds=options.sandbox_timeout_seconds,
        )
        return partial(_run, sandbox)

    def stop(self, name: str) -> None:
        known = self.started.pop(name, None)
        found = [known] if known else self._client.find_by_name(name, region=self.options.target)
        for sandbox in found:
            with suppress(NotFoundError):
                sandbox.delete()


def _run(sandbox: Sandbox, command: str, stdin: bytes, timeout: float) -> bytes:
    """The output comes as a file, since the sandbox drops the start of a long log."""
    file = f"/tmp/wmo-{token_hex(8)}"
    sandbox.fs.write_bytes(file, stdin)
    script = f"{{ rm -f {file}; {command}; }} <{file} >{file}.out"
    sandbox.process.run(argv=["sh", "-c", script], timeout=timeout)
    output = sandbox.fs.read_bytes(f"{file}.out")
    sandbox.fs.remove(f"{file}.out")
    return output
