"""The shop's orders. They are in memory here, and stand for a database that no test may touch."""

ORDERS = {
    f"A{1000 + number}": {"price": 20 + 3 * number, "postage": 4 * (number % 2), "refunded": 0}
    for number in range(24)
}


def orders() -> list[dict]:
    return [order(order_id) for order_id in ORDERS]


def order(order_id: str) -> dict:
    if order_id not in ORDERS:
        return {"error": "no such order"}
    return {"order_id": order_id, **ORDERS[order_id]}


def refund(order_id: str, amount: int) -> None:
    ORDERS[order_id]["refunded"] += amount
