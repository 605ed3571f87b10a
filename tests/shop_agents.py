"""A scripted model for the support agents in plugins/agent/tests/support_agents.

It answers Chat Completions, Responses and Messages alike, and only by what a request holds.
"""

import json
import re
from dataclasses import dataclass

from vendors import Turn, Vendors


@dataclass
class Request:
    """What any of the three APIs was sent. `results` are those since the user last spoke."""

    system: str
    tools: dict[str, str]
    spoken: list[tuple[str, str]]
    results: list[str]


def read(body):
    tools = [tool.get("function", tool) for tool in body.get("tools") or []]
    descriptions = {tool["name"]: tool.get("description", "") for tool in tools}
    request = Request(text_of(body.get("instructions") or body.get("system")), descriptions, [], [])
    for item in body.get("messages") or body["input"]:
        role, content = item.get("role"), item.get("content")
        blocks = content if isinstance(content, list) else []
        request.results += [text_of(b["content"]) for b in blocks if b["type"] == "tool_result"]
        if role == "tool" or "output" in item:
            request.results.append(text_of(content or item["output"]))
        elif role in ("system", "developer"):
            request.system += text_of(content)
        elif text := text_of(content):
            request.spoken.append((role, text))
            if role == "user":
                request.results = []
    return request


def text_of(content):
    return (
        content if isinstance(content, str) else "".join(b.get("text", "") for b in content or [])
    )


def support_model(body):
    request = read(body)
    asked = [text for role, text in request.spoken if role == "user"]
    orders = next(filter(None, (re.findall(r"A\d+", text) for text in reversed(asked))))
    if address := re.search(r" to (.*)\.", asked[-1]):
        return move(request, orders, address[1])
    if not request.results:
        return calling("get_order", order_id=orders[0])
    if len(request.results) > 1 or "?" in asked[-1]:
        return Turn(f"This is how it stands: {request.results[-1]}")
    order = json.loads(request.results[0])
    knows_to_cancel = "not been sent" in request.tools.get("cancel_order", "")
    if "cancel" in asked[-1] or (order["status"] == "paid" and knows_to_cancel):
        return calling("cancel_order", order_id=orders[0])
    postage = 0 if "Never refund postage" in request.system else order["postage"]
    return calling("refund_order", order_id=orders[0], amount=order["price"] + postage)


def move(request, orders, address):
    left = [order for order in orders if order not in str(request.results)]
    if "set_address" in request.tools and left:
        return calling("set_address", order_id=left[0], address=address)
    if "transfer_to_shipping" in request.tools:
        return calling("transfer_to_shipping")
    if "ask_shipping" in request.tools and not request.results:
        return calling("ask_shipping", order_ids=orders, address=address)
    return Turn(f"It will go to {address}.")


def calling(name, **arguments):
    return Turn(calls=[(name, arguments)])


class CountingVendors(Vendors):
    """Each reply has ids of its own, and counts of tokens that depend on the request."""

    def __init__(self):
        super().__init__()
        self.script = support_model

    def route(self, path, headers, content):
        raw = super().route(path.partition("?")[0], headers, content)
        if raw.status != 200:
            return raw
        used = len(content) // 4, 10 + len(content) % 17
        with self.lock:
            self.calls += 1
            self.input_tokens += used[0]
            self.output_tokens += used[1]
            number = self.calls
        is_chat = "choices" in raw.body
        names = (
            ("prompt_tokens", "completion_tokens") if is_chat else ("input_tokens", "output_tokens")
        )
        raw.body["usage"] = dict(zip(names, used, strict=True)) | {"total_tokens": sum(used)}
        raw.body = re.sub(
            r'"(call|toolu|fc|msg|resp|chatcmpl)[_-](\d+)"',
            rf'"\1_{number}_\2"',
            json.dumps(raw.body),
        )
        return raw
