"""pydantic-ai over Responses, with a sub-agent."""

from prompts import SHIPPING, SUPPORT
from pydantic_ai import Agent, RunContext
from tools import cancel_order, get_order, refund_order, set_address

MODEL = "openai-responses:gpt-4o-mini"

shipping = Agent(MODEL, system_prompt=SHIPPING, tools=[set_address])
agent = Agent(MODEL, system_prompt=SUPPORT, tools=[get_order, refund_order, cancel_order])


@agent.tool
async def ask_shipping(ctx: RunContext, order_ids: list[str], address: str) -> str:
    """Have the shipping desk send orders elsewhere."""
    result = await shipping.run(f"Send {order_ids[0]} to {address}.", usage=ctx.usage)
    return result.output
