"""Serve each order's customer with the real tools, and log the conversations in traces.jsonl."""

import json
from pathlib import Path

import shop
from agent import agent
from agents import Runner, set_tracing_disabled

set_tracing_disabled(True)  # or the SDK would send its own traces to OpenAI

with Path("traces.jsonl").open("w") as traces:
    for order in shop.orders():
        result = Runner.run_sync(agent, f"I have sent {order['order_id']} back. Please refund it.")
        row = {
            "id": f"refund-{order['order_id']}",
            "instructions": agent.instructions,
            "input": result.to_input_list(),
        }
        print(json.dumps(row), file=traces)

right = [order for order in shop.orders() if order["refunded"] == order["price"]]
print(f"{len(right)} of {len(shop.orders())} orders were refunded the right amount.")
