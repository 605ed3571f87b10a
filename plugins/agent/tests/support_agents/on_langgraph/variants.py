from dataclasses import dataclass

from agent import agent, model
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.messages import AIMessageChunk
from prompts import SUPPORT
from tools import get_order, refund_order


@dataclass
class Customer:
    name: str


@dynamic_prompt
def instructions(request):
    return f"{SUPPORT} The customer is {request.runtime.context.name}."


personal = create_agent(
    model, [get_order, refund_order], middleware=[instructions], context_schema=Customer
)


async def streaming(task):
    customer = Customer(task.variables["customer"])
    parts = personal.astream({"messages": task.messages}, context=customer, stream_mode="messages")
    return "".join([part.text async for part, _ in parts if isinstance(part, AIMessageChunk)])


def either(task):
    return streaming(task) if task.variables else agent


def out_of_reach(task):
    server = {"type": "mcp", "server_label": "warehouse", "server_url": "http://127.0.0.1:9/mcp"}
    return create_agent(model, [{"type": "web_search"}, server])
