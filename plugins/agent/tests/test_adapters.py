"""Each adapter, with its real framework and a scripted model. The cases are in `adapter_cases`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parent / "adapter_cases/playing.py"
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}


@pytest.mark.parametrize("adapter", ["openai_agents", "pydantic_agents", "langchain_agents"])
def test_an_agent_behaves_as_in_production_but_its_tools_never_run(adapter):
    """`take_over` lasts for good, so a framework's cases have a process of their own."""
    done = subprocess.run(
        [sys.executable, RUNNER, adapter],
        env={**os.environ, **NO_TELEMETRY},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    cases = json.loads(done.stdout.splitlines()[-1])
    failures = [f"{name}\n{failure}" for name, failure in cases.items() if failure]
    assert cases
    assert not failures, "\n".join(failures)
