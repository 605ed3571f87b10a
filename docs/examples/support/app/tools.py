import json

import shop
from agents import function_tool


@function_tool
def get_order(order_id: str) -> str:
    """Look an order up."""
    return json.dumps(shop.order(order_id))


@function_tool
def refund_order(order_id: str, amount: int) -> str:
    """Pay a customer back."""
    shop.refund(order_id, amount)
    return json.dumps({"order_id": order_id, "refunded": amount})
