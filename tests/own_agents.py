"""A hand-written agent for the shop of `orders.py`. It needs no framework, so it starts at once."""

import json
import os
from pathlib import Path

import pytest

from orders import agent, record_traces
from repositories import committed, write

LOOP = """
import json, os, urllib.request
from prompts import PROMPT

URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "get_order", "parameters": PARAMETERS}}]


def chat(messages, url=URL, key=KEY, **more):
    body = json.dumps({"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS} | more)
    headers = {"Authorization": f"Bearer {key}"}
    request = urllib.request.Request(f"{url}/chat/completions", body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]


def agent(task, prompt=PROMPT):
    messages = [{"role": "system", "content": prompt}, *task.messages]
    while (said := chat(messages)).get("tool_calls"):
        messages.append(said)
        for call in said["tool_calls"]:
            result = task.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return said["content"]


def careful(task):
    return agent(task, "Always look the order up.")
"""
FILES = {"app/loop.py": LOOP, "app/prompts.py": 'PROMPT = "Help."\n', ".gitignore": "*.jsonl\n"}
FIX = """command:echo 'PROMPT += " Always look the order up."' >> app/prompts.py; echo Look it up"""


@pytest.fixture
def shop(wmo, endpoint):
    """Make a world of that many traces, and a repository with the agent."""

    def make(traces=4, files=None):
        endpoint.script = agent
        record_traces(traces)
        assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0
        return committed(FILES | (files or {}))

    return make


@pytest.fixture
def run_code(wmo):
    """Run the function `play` of a new file, which can use all of the loop."""

    def run(code, *flags):
        write({"app/mine.py": f"from loop import *\n{code}"})
        return wmo("run", "app/mine.py:play", "--json", "-o", "out.jsonl", *flags)

    return run


def answers(ran):
    return [outcome["episode"]["answer"] for outcome in outcomes(ran)]


def outcomes(ran):
    assert Path("out.jsonl").exists(), ran.err
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def without_a_sandbox(monkeypatch, tmp_path):
    """A bubblewrap that fails, as in a container that may make no namespaces."""
    write({"bwrap": "#!/bin/sh\nexit 1"}, tmp_path / ".broken")
    (tmp_path / ".broken/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/.broken{os.pathsep}{os.environ['PATH']}")
