"""The OpenAI Agents SDK over Responses, with a hand-off."""

from agents import Agent
from prompts import SHIPPING, SUPPORT
from tools import cancel_order, get_order, refund_order, set_address

shipping = Agent(
    name="shipping",
    model="gpt-4o-mini",
    instructions=SHIPPING,
    tools=[set_address],
    tool_use_behavior="stop_on_first_tool",
)
agent = Agent(
    name="support",
    model="gpt-4o-mini",
    instructions=SUPPORT,
    tools=[get_order, refund_order, cancel_order],
    handoffs=[shipping],
)
