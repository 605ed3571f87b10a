"""What 42 customers ask, and how their orders should then stand."""

import json
from pathlib import Path

import shop


def refund(postage):
    order = shop.add("delivered", postage)
    changes = {"status": "refunded", "refunded": shop.ORDERS[order]["price"]}
    return f"I want my money back for {order}.", {order: changes}


def unsent(words):
    order = shop.add("paid")
    return f"{words} {order}.", {order: {"status": "cancelled"}}


def move(count):
    orders = [shop.add("paid") for _ in range(count)]
    address = f"{len(shop.ORDERS)} Quay Street"
    changes = {order: {"address": address} for order in orders}
    return f"Please send {' and '.join(orders)} to {address}.", changes


def requests():
    """Each is of a kind. The agents get the first three kinds wrong, each for another cause."""
    for number in range(9):
        yield "prompt", *refund(postage=3 + number % 3)
        yield "description", *unsent("I want my money back for")
        yield "control flow", *move(2)
        if number < 5:
            yield "right", *refund(postage=0)
            yield "right", *unsent("Please cancel")
            yield "right", *move(1)


def serve(answer):
    """Have `answer(text, name)` serve each, and write down who left the shop as it should be."""
    results = []
    for number, (kind, text, changes) in enumerate(requests()):
        wanted = {key: order | changes.get(key, {}) for key, order in shop.ORDERS.items()}
        answer(text, f"customer-{number}")
        results.append({"kind": kind, "text": text, "passed": wanted == shop.ORDERS})
    Path("results.json").write_text(json.dumps(results))


def log(**row):
    with Path("traces.jsonl").open("a") as traces:
        print(json.dumps(row), file=traces)
