import shop
from langchain_core.tools import tool


@tool
def get_order(order_id: str) -> dict:
    """Look an order up."""
    return shop.read(order_id)


@tool
async def refund_order(order_id: str, amount: int) -> dict:
    """Pay a customer back."""
    return shop.write("refund_order", order_id, status="refunded", refunded=amount)


@tool
def cancel_order(order_id: str) -> dict:
    """Cancel an order."""
    return shop.write("cancel_order", order_id, status="cancelled")


@tool
def set_address(order_id: str, address: str) -> dict:
    """Change where an order is sent."""
    return shop.write("set_address", order_id, address=address)
