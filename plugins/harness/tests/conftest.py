import json
from pathlib import Path

import pytest

from wmo_core import Context, Worlds
from wmo_core.testing import TinyWorld, sample_tasks


@pytest.fixture
def folder():
    def write(files=None, name="agent"):
        for path, text in {"SYSTEM.md": "Help.", **(files or {})}.items():
            Path(name, path).parent.mkdir(parents=True, exist_ok=True)
            Path(name, path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


@pytest.fixture
def shop():
    """The world `tiny`, and its four tasks in tasks.jsonl."""
    Context().service(Worlds).build("tiny", list(TinyWorld().traces()))
    tasks = [task.model_copy(update={"gold": [], "outputs": []}) for task in sample_tasks()]
    Path("tasks.jsonl").write_text("\n".join(task.model_dump_json() for task in tasks))


@pytest.fixture
def run(wmo, shop, endpoint, monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_METER_ATTEMPTS", "1")

    def go(agent="default", *flags, model="openai:m"):
        fixed = ["--tasks", "tasks.jsonl", "--model", model, "-o", "out.jsonl", "--json"]
        ran = wmo("run", agent, *fixed, *flags)
        lines = Path("out.jsonl").read_text().splitlines() if Path("out.jsonl").exists() else []
        ran.outcomes = [json.loads(line) for line in lines]
        return ran

    return go
