"""Print made-up traces of a shop's agent, as OpenAI chat logs, for trying things out."""

import json

PROMPT = "You work in a shop. Help the customer."
REQUESTS = [
    ("Where is order {}?", "get_order", "shipped"),
    ("Please cancel order {}.", "cancel_order", "cancelled"),
    ("Any news of {}?", "get_order", "packed"),
    ("I no longer want {}.", "cancel_order", "cancelled"),
]

for number in range(40):
    request, tool, status = REQUESTS[number % len(REQUESTS)]
    order = f"A{101 + 7 * number}"
    function = {"name": tool, "arguments": json.dumps({"id": order})}
    messages = [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": request.format(order)},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": f"{order}: {status}"},
        {"role": "assistant", "content": f"Order {order} is {status}."},
    ]
    print(json.dumps({"messages": messages}))
