"""A shop's traces, and a scripted agent that one edit makes better."""

import json
import re
from pathlib import Path

from endpoint import call

HELP = "command:echo 'Always look the order up.' >> SYSTEM.md; echo It will look orders up."
IDLE = "command:echo 'Be polite.' >> SYSTEM.md"
OPTIMIZE = ("optimize", "harness", "default", "--model", "openai:gpt-4o-mini", "--json")


def agent(body):
    """Looks the order up only if it is told to, or if it is the better model."""
    last, system = body["messages"][-1], body["messages"][0]["content"]
    if last["role"] == "user" and ("Always look" in system or body["model"] == "gpt-4o"):
        return [call("get_order", order=re.search(r"A\d+", last["content"])[0])]
    return "All is well."


def record_traces(count):
    with Path("traces.jsonl").open("w") as file:
        for number in range(count):
            order = f"A{1000 + number}"
            messages = [
                {"role": "system", "content": "You help the customers of a shop."},
                {"role": "user", "content": f"Where is my order {order}?"},
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "1", **call("get_order", order=order)}],
                },
                {"role": "tool", "tool_call_id": "1", "content": json.dumps({"days": number})},
                {"role": "assistant", "content": f"It is {number} days away."},
            ]
            print(json.dumps({"messages": messages}), file=file)


def result(run):
    """What a run summary says, less its id, time and money, and what came before it in its root."""
    fates = [(record["id"], record["status"], record["reason"]) for record in run["candidates"]]
    return run["status"], run["proof"] and run["proof"] | {"earlier_runs": None}, fates
