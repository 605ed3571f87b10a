import pickle

from wmo_core import Settings
from wmo_harness.loop import AgentLoop
from wmo_harness.remote_worker import settings_for_a_worker


def test_a_worker_gets_a_runtimes_options_and_no_setting_that_may_hold_a_key(monkeypatch):
    tables = {
        "runtime": {"kit-python": {"memory_mb": 64, "timeout": 5}},
        "backend": {"e2b": {"api_key": "SECRET"}},
        "service": {"other": {"token": "SECRET"}},
    }
    monkeypatch.setenv("WMO_RUNTIME_KIT_PYTHON_MEMORY_MB", "128")
    monkeypatch.setenv("WMO_BACKEND_E2B_API_KEY", "SECRET")
    sent = pickle.dumps(settings_for_a_worker(Settings(tables)))
    monkeypatch.delenv("WMO_RUNTIME_KIT_PYTHON_MEMORY_MB")

    options = pickle.loads(sent).options("runtime", "kit-python", AgentLoop.Options, {})
    assert (options.memory_mb, options.timeout) == (128, 5) and b"SECRET" not in sent
