"""A script for `Endpoint` that plays every role in the shop of docs/examples/orders.py."""

import re

from endpoint import call


def shop_model(body):
    """It uses the tools only once its prompt names one."""
    first, last = body["messages"][0]["content"], body["messages"][-1]
    if not body.get("tools"):
        return "Yes." if "polite" in first else "Use get_order and cancel_order."
    if last["role"] == "tool":
        return last["content"]
    if "_order" not in first:
        return "I cannot help."
    tool = "get_order" if "?" in last["content"] else "cancel_order"
    return [call(tool, id=re.findall(r"A\d+", last["content"])[0])]
