"""A scripted proposer's model, and a shop and a repository that one change to code makes better."""

import json
import re
from pathlib import Path

from orders import agent, record_traces
from repositories import committed

PROPOSER = ("--proposer-model", "openai:proposer", "--json")
LOOP = """\
def run(kit):
    return kit.chat(kit.prompt, [("user", kit.instruction)]).content
"""
BETTER_LOOP = """\
import re


def run(kit):
    order = re.search(r"A\\d+", kit.instruction)[0]
    return kit.execute("get_order", {"order": order}).content
"""
CODE = "# The size of a batch.\nSIZE = 1\n"


def proposing(endpoint, script):
    """`script` answers as the proposers' model, and the shop's agent as any other."""
    endpoint.script = lambda body: (script if body["model"] == "proposer" else agent)(body)


def asked(endpoint):
    return [body for body in endpoint.requests if body["model"] == "proposer"]


def in_turn(*replies):
    """One reply for each turn of an agent; a function is given the transcript. The last repeats."""

    def script(body):
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        reply = replies[min(turn, len(replies) - 1)]
        return reply(body["messages"]) if callable(reply) else reply

    return script


def shop(wmo, files=None, traces=30):
    """Build the shop's world and an agent's folder. Returns the command that improves it."""
    record_traces(traces)
    assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0
    Path("agent").mkdir()
    for name, text in {"SYSTEM.md": "You help.\n", **(files or {})}.items():
        Path("agent", name).write_text(text)
    return ("optimize", "harness", "agent", "--model", "openai:agent")


def repository(files=None):
    """Commit a repository whose score is its SIZE. Returns the command that improves it."""
    bench = "import json, size\nprint(json.dumps({'score': size.SIZE}))\n"
    committed({"size.py": CODE, "bench.py": bench, **(files or {})})
    flags = ("--target", "size.py", "--benchmark", "python3 -S bench.py", "--deterministic")
    return ("optimize", "repo", *flags)


def fates(run):
    return [(candidate["status"], candidate["reason"]) for candidate in run["candidates"][1:]]


def hash_of(surface, request):
    return json.loads(re.search(rf"^{surface} (.*)", request, re.MULTILINE)[1])["hash"]
