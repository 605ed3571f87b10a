"""`command:`, with a real agent in Node, and agents on a real cluster."""

import json
import shutil
import sys
from contextlib import ExitStack

import pytest

from endpoint import Endpoint
from fixtures import need
from own_agents import FIX, answers, shop, without_a_sandbox
from places import Cluster

__all__ = ["shop"]  # a fixture

NODE = """
import { readFileSync } from "node:fs";
const { OPENAI_BASE_URL, OPENAI_API_KEY, WMO_WORLD_URL, WMO_MCP_URL } = process.env;
const headers = { authorization: `Bearer ${OPENAI_API_KEY}`, "content-type": "application/json" };
const post = async (url, body) =>
  (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();

async function call(name, args) {
  const params = { name, arguments: args };
  if (process.argv[2] === "http") return (await post(`${WMO_WORLD_URL}/call`, params)).content;
  const reply = await post(WMO_MCP_URL, { jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return reply.result.content[0].text;
}

const listed = await (await fetch(`${WMO_WORLD_URL}/tools`)).json();
const tools = listed.tools.map((tool) => ({ type: "function", function: tool }));
const task = JSON.parse(readFileSync(0, "utf8"));
const messages = [{ role: "system", content: "Always look the order up." }, ...task.messages];
for (;;) {
  const reply = await post(`${OPENAI_BASE_URL}/chat/completions`, { model: "m", messages, tools });
  const said = reply.choices[0].message;
  if (!said.tool_calls?.length) {
    console.log(messages.at(-1).content);
    break;
  }
  messages.push(said);
  for (const { id, function: f } of said.tool_calls) {
    const content = await call(f.name, JSON.parse(f.arguments));
    messages.push({ role: "tool", tool_call_id: id, content });
  }
}
"""
DIRECT = """
import sys, urllib.request
body = b'{"model": "m", "messages": [{"role": "assistant", "content": ""}]}'
urllib.request.urlopen(sys.argv[1] + "/chat/completions", body)
"""


@pytest.mark.parametrize("way", ["http", "mcp"])
def test_a_node_agent_is_scored(wmo, shop, endpoint, way):
    need(shutil.which("node"), "Node is not installed")
    shop(files={"agent.mjs": NODE})
    ran = wmo("run", f"command:node agent.mjs {way}", "--json", "-o", "out.jsonl")
    assert ran.json["score"] == 1 and ran.json["bill"]["calls"] == endpoint.calls == 8
    assert sorted(answers(ran)) == [json.dumps({"days": days}) for days in range(4)]


def test_the_sandbox_lets_a_command_reach_only_wmo(wmo, shop):
    need(shutil.which("bwrap"), "bubblewrap is not installed")
    shop(files={"direct.py": DIRECT})
    with Endpoint() as other:
        ran = wmo("run", f"command:python direct.py {other.url}")
    assert ran.status == 2 and "Connection refused" in ran.err and not other.calls


def test_with_no_sandbox_a_call_round_the_gateway_is_not_free(wmo, shop, monkeypatch, tmp_path):
    shop(files={"direct.py": DIRECT})
    without_a_sandbox(monkeypatch, tmp_path)
    with Endpoint() as other:
        ran = wmo("run", f"command:{sys.executable} direct.py {other.url}", "--json")
    assert other.calls and "goes round it" in ran.err
    assert (ran.json["bill"]["unpriced_calls"], ran.json["bill"]["usd"]) == (4, None)


def test_a_search_plays_its_commits_on_a_cluster(wmo, shop, endpoint, tmp_path_factory):
    shop(20)
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("dask"), stack)
        cluster.add_workers(1)
        search = ("optimize", "agent", "app/loop.py:agent", "--target", "app", "--proposer", FIX)
        run = wmo(*search, "--max-candidates", 1, "--backend", cluster.place.spec, "--json").json
    assert run["verdict"] == "better" and run["bill"]["calls"] == endpoint.calls
