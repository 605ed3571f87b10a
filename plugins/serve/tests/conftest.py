import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import lockers
from endpoint import Endpoint
from fixtures import REPOSITORY


class Server(httpx.Client):
    """A real `wmo serve` on loopback, and a client of it."""

    def __init__(self, home, *flags, **variables):
        self.home, self.log = home, Path(home, "log")
        env = {k: v for k, v in os.environ.items() if not k.startswith(("WMO_", "OPENAI_"))}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "wmo_core", "serve", "--port", "0", "--json", *flags],
                cwd=home,
                env=env | {"PYTHONPATH": str(REPOSITORY / "tests/guard")} | variables,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.url = json.loads(line)["url"]
        super().__init__(base_url=self.url, timeout=120, trust_env=False)

    def stop(self):
        self.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        return self.process.returncode

    def session(self, world="lockers", **body):
        made = self.post(f"/world_models/{world}/sessions", json=body).raise_for_status().json()
        return f"/world_models/{world}/sessions/{made['session_id']}"

    def step(self, session, action):
        return self.post(f"{session}/step", json={"action": action.model_dump()})

    def item(self, session, action):
        return json.loads(self.step(session, action).json()["observation"]["content"])["item"]


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def start(home, *flags, **variables):
        server = Server(home, *flags, **variables)
        try:
            yield server
        finally:
            server.stop()

    return start


@pytest.fixture(scope="session")
def server(serving, tmp_path_factory):
    """It has the world `lockers`, with no model. A build may name the scripted `openai`."""
    home = tmp_path_factory.mktemp("serve")
    lockers.build(home / ".wmo")
    (home / "wmo.toml").write_text(
        "[command.serve]\nmax_request_mb = 1\nmax_upload_mb = 2\nmax_steps = 5\n"
        "[service.meter]\nattempts = 1\n"
    )
    with Endpoint() as model:
        keys = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "scripted"}
        with serving(home, "--redact", r"\d{16}", **keys) as server:
            server.model = model
            yield server
