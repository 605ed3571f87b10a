import json

import shop
from agents import function_tool


@function_tool
def get_order(order_id: str) -> str:
    """Look an order up."""
    return json.dumps(shop.read(order_id))


@function_tool
async def refund_order(order_id: str, amount: int) -> str:
    """Pay a customer back."""
    return json.dumps(shop.write("refund_order", order_id, status="refunded", refunded=amount))


@function_tool
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    return json.dumps(shop.write("cancel_order", order_id, status="cancelled"))


@function_tool
def set_address(order_id: str, address: str) -> str:
    """Change where an order is sent."""
    return json.dumps(shop.write("set_address", order_id, address=address))
