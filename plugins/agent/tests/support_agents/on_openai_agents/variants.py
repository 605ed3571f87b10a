from dataclasses import dataclass

from agent import agent
from agents import Runner, WebSearchTool
from agents.mcp import MCPServerStdio


@dataclass
class Customer:
    name: str


def instructions(run, _):
    return f"{agent.instructions} The customer is {run.context.name}."


personal = agent.clone(instructions=instructions)


async def streaming(task):
    customer = Customer(task.variables["customer"])
    run = Runner.run_streamed(personal, task.messages, context=customer)
    events = [e.data async for e in run.stream_events() if e.type == "raw_response_event"]
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def either(task):
    return streaming(task) if task.variables else agent


def out_of_reach(task):
    server = MCPServerStdio({"command": "false"}, name="warehouse")
    return agent.clone(tools=[WebSearchTool()], mcp_servers=[server])
