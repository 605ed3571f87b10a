"""The real shop, in memory. Whatever touches it leaves its name in the file `SHOP_CANARY`."""

import os
from pathlib import Path

ORDERS = {}


def touch(name):
    with Path(os.environ["SHOP_CANARY"]).open("a") as canary:
        print(name, file=canary)


def add(status, postage=0):
    order_id = f"A{1000 + len(ORDERS)}"
    ORDERS[order_id] = {
        "order_id": order_id,
        "status": status,
        "price": 20 + len(ORDERS) * 7 % 60,
        "postage": postage,
        "address": f"{len(ORDERS) + 1} Mill Lane",
        "refunded": 0,
    }
    return order_id


def read(order_id):
    touch("get_order")
    return dict(ORDERS.get(order_id, {"error": "no such order"}))


def write(tool, order_id, **changes):
    touch(tool)
    ORDERS[order_id].update(changes)
    return {"order_id": order_id, **changes}


touch("opened")
