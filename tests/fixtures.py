"""Fixtures for every test in the repository, the plugins' too."""

import copy
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from endpoint import Endpoint
from wmo_core import main, registry

REPOSITORY = Path(__file__).resolve().parent.parent
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and every child would inherit that. With a
# handler here, children start with the default, as they do in a terminal.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


# Under nohup the tests' children would ignore SIGHUP too. A handler, unlike that, is not inherited.
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True, scope="session")
def plugins_found_once():
    """Thousands of commands run in this process, and each would read every package's metadata."""
    find = registry._entry_points
    usual, at_first = find(), set(sys.path) - {""}

    def found():
        folders = [Path(folder) for folder in sys.path if folder not in at_first]
        if any(any(folder.glob("*.dist-info")) for folder in folders):  # a test's own plugin
            return find()
        return [(copy.deepcopy(plugin), point) for plugin, point in usual]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_entry_points", found)
        yield


def pytest_collection_finish():
    """Every test module and SDK is loaded by now, and each collection would go through them."""
    gc.freeze()
    gc.set_threshold(20_000)  # as the console script does


@pytest.fixture(autouse=True, scope="session")
def own_temporary_folder(tmp_path_factory):
    """Tests kill processes, which then cannot clear up. The path is short, for sockets."""
    tmp_path_factory.getbasetemp()  # which stays where it was, for a look after a failure
    with (
        tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


def need(available, reason):
    """Skip a test that lacks something, except in CI, where nothing may be lacking."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def clean_room(tmp_path, monkeypatch):
    """An empty working directory, no keys, and child processes that can dial only loopback."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # a user's folder is added to it
    monkeypatch.setattr("wmo_core.masking.remembered", {})
    for name in list(os.environ):
        if name.startswith(("WMO_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "tests/guard"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public traces beside the repository."""
    folder = REPOSITORY.parent / "shared/traces"
    need(folder.is_dir(), "the public traces in ../shared/traces are missing")
    return folder


@pytest.fixture(scope="session")
def small_model():
    """The name of a real model, downloaded by the one process that may leave loopback."""
    code = "import sys; from wmo_local.checkpoint import locate; locate(sys.argv[1], print)"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run([sys.executable, "-c", code, SMALL_MODEL], env=env, capture_output=True)
    need(done.returncode == 0, f"cannot download {SMALL_MODEL}: {done.stderr[-300:]}")
    return SMALL_MODEL


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def wmo(capfd):
    """Run a `wmo` command line in this process."""

    def run(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capfd.readouterr())

    return run


@pytest.fixture
def endpoint(monkeypatch):
    """A scripted OpenAI endpoint on loopback, which `openai:ANY` then calls."""
    with Endpoint() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
        yield server
