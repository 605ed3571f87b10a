"""These speak Messages, whose client is too slow to import in every test."""

from dataclasses import dataclass

from prompts import SUPPORT
from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.native_tools import MCPServerTool, WebSearchTool
from tools import get_order, refund_order

MODEL = "anthropic:claude-haiku-4-5"
agent = Agent(MODEL, system_prompt=SUPPORT, tools=[get_order, refund_order])


@dataclass
class Customer:
    name: str


personal = Agent(MODEL, deps_type=Customer, tools=[get_order, refund_order])


@personal.instructions
def instructions(ctx: RunContext[Customer]) -> str:
    return f"{SUPPORT} The customer is {ctx.deps.name}."


async def streaming(task):
    customer = Customer(task.variables["customer"])
    async with personal.run_stream(task.messages[-1]["content"], deps=customer) as run:
        return "".join([text async for text in run.stream_text(delta=True)])


def either(task):
    return streaming(task) if task.variables else agent


def out_of_reach(task):
    server = MCPServerTool(id="warehouse", url="http://127.0.0.1:9/mcp")
    return Agent(MODEL, capabilities=[NativeTool(WebSearchTool()), NativeTool(server)])
