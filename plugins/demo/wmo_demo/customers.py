"""The shop's customers: those whose conversations are recorded, and those who come later."""

import json
from dataclasses import dataclass

from wmo_core import Action, Episode, Json, Task, ToolCall, Verdict
from wmo_demo.shop import FACTS, ORDER_IDS, Shop

FRESH_EVERY = 5


@dataclass(frozen=True)
class Customer:
    """What one customer says, and the call that serves them. A `fresh` one is never recorded."""

    says: str
    call: ToolCall
    fresh: bool


def customers() -> list[Customer]:
    unused = {
        "order_id": iter(ORDER_IDS),
        "product": iter(FACTS["products"]),
        "city": iter(FACTS["cities"]),
    }
    everyone = []
    for tool in Shop.tools:
        for number, phrasing in enumerate(FACTS["tools"][tool.name]["requests"], 1):
            values = {name: next(unused[name]) for name in tool.parameters["required"]}
            call = ToolCall(name=tool.name, arguments=values)
            everyone.append(Customer(phrasing.format(**values), call, number % FRESH_EVERY == 0))
    return everyone


def recorded(customer: Customer, system_prompt: str) -> Json:
    """An OpenAI chat log, in which a scripted clerk serves the customer in the real shop."""
    call, shop = customer.call, Shop()
    shop.reset()
    result = shop.step(Action.of(call)).content
    reply = FACTS["tools"][call.name]["reply"].format(**call.arguments, **json.loads(result))
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    described = {"name", "description", "parameters"}
    return {
        "messages": [
            {"role": "system", "content": system_prompt},
            {"role": "user", "content": customer.says},
            {
                "role": "assistant",
                "tool_calls": [{"id": "call1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "call1", "content": result},
            {"role": "assistant", "content": reply},
        ],
        "tools": [
            {"type": "function", "function": tool.model_dump(include=described)}
            for tool in shop.tools
        ],
    }


def as_task(customer: Customer, task_id: str) -> Task:
    return Task(task_id=task_id, instruction=customer.says, expected=[customer.call])


def was_served(task: Task, episode: Episode) -> Verdict:
    """The audit's judge: the shop got the call that this customer needed."""
    needed = next(one.call for one in customers() if one.says == task.instruction)
    if Action.of(needed).key() in {step.action.key() for step in episode.steps}:
        return Verdict(score=1.0)
    return Verdict(score=0.0, reason=f"it never called {needed.name} as the customer asked")
