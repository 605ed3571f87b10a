"""wmo's own CPU for an episode of the user's agent, beside the framework's.

An episode is four model calls and three tool calls, with a scripted model in this process. The
framework's CPU is that of the same agent in a warm process of its own, with its real tools. wmo's
own is all that `wmo run` and its children use beyond that: the fork, the gateway, the meter, the
world and the judge. Each is the difference between a long and a short run, so imports do not count.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent))
from endpoint import Endpoint, call

FEW, MANY, REPEATS = (10, 50, 1) if "--quick" in sys.argv else (20, 220, 3)
TOOL = '''
def get_order(order: str) -> str:
    """Look an order up."""
    return '{"days": 2}'
'''
AGENTS = {
    "OpenAI Agents SDK": """
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI
model = OpenAIChatCompletionsModel("m", AsyncOpenAI())
agent = Agent(name="shop", instructions="Help.", tools=[function_tool(get_order)], model=model)
ask = lambda text: Runner.run_sync(agent, text)
""",
    "pydantic-ai": """
from pydantic_ai import Agent
agent = Agent("openai-chat:m", instructions="Help.", tools=[get_order])
ask = agent.run_sync
""",
    "LangGraph": """
from langchain.agents import create_agent
agent = create_agent("openai:m", [get_order], system_prompt="Help.")
ask = lambda text: agent.invoke({"messages": [("user", text)]})
""",
}
MAIN = """
if __name__ == "__main__":
    import sys
    for number in range(int(sys.argv[1])):
        ask(f"Where are the orders of C{number}?")
"""


def model(body):
    results = sum(message["role"] == "tool" for message in body["messages"])
    customer = re.search(r"C\d+", json.dumps(body["messages"]))[0]
    asked = {"id": f"c{results}", **call("get_order", order=f"{customer}-{results}")}
    return [asked] if results < 3 else "Two days."


def trace(number):
    messages = [{"role": "user", "content": f"Where are the orders of C{number}?"}]
    for step in range(3):
        asked = {"id": f"c{step}", **call("get_order", order=f"C{number}-{step}")}
        messages.append({"role": "assistant", "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": f"c{step}", "content": '{"days": 2}'})
    return json.dumps({"messages": [*messages, {"role": "assistant", "content": "Two days."}]})


def cpu(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def alone(count):
    return cpu("agent.py", count)[0]


def in_wmo(count):
    seconds, out = cpu("-m", "wmo_core", "run", "agent.py:agent", f"w{count}", "--json")
    card = json.loads(out)
    assert (card["score"], card["bill"]["calls"]) == (1, 4 * count), card
    return seconds


def an_episode(run):
    return 1000 * (run(MANY) - run(FEW)) / (MANY - FEW)


def main():
    print("| Framework | Its CPU | wmo's own | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Endpoint(model) as endpoint:
        os.chdir(folder)
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="none")
        os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
        for count in (FEW, MANY):
            Path("traces.jsonl").write_text("\n".join(map(trace, range(count))))
            cpu("-m", "wmo_core", "build", "--file", "traces.jsonl", "--name", f"w{count}")
        for name, code in AGENTS.items():
            Path("agent.py").write_text(TOOL + code + MAIN)
            alone(1)  # which compiles what it imports
            pairs = [(an_episode(alone), an_episode(in_wmo)) for _ in range(REPEATS)]
            theirs, both = map(median, zip(*pairs, strict=True))
            ours = both - theirs
            print(f"| {name} | {theirs:.0f} ms | {ours:.0f} ms | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
