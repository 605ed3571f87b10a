"""The shop's rules, as a judge. It sees the calls, and never the real shop."""

import re


def judge(task, episode):
    orders = re.findall(r"A\d+", task.instruction)
    calls = [(step.action.name, step.action.arguments) for step in episode.steps]
    writes = [call for call in calls if call[0] in ("refund_order", "cancel_order", "set_address")]
    if address := re.search(r" to (.*)\.", task.instruction):
        return writes == [("set_address", {"order_id": o, "address": address[1]}) for o in orders]
    found = [step.observation.value for step in episode.steps if step.action.name == "get_order"]
    if not found:
        return False
    if found[0]["status"] == "paid":
        return writes == [("cancel_order", {"order_id": orders[0]})]
    return writes == [("refund_order", {"order_id": orders[0], "amount": found[0]["price"]})]
