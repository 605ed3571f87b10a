"""The real environment: a shop with orders, stock and four tools."""

import json
import random
import tomllib
from importlib.resources import files

from wmo_core import Action, EnvState, Json, Observation, ToolSpec

FACTS = tomllib.loads((files(__package__) / "shop.toml").read_text(encoding="utf-8"))
ORDER_IDS = [f"A{number}" for number in random.Random(0).sample(range(100, 1000), 75)]

_ARGUMENTS = {
    "get_order_status": ["order_id"],
    "cancel_order": ["order_id"],
    "count_product": ["product"],
    "change_delivery_city": ["order_id", "city"],
}


class Shop:
    tools = tuple(
        ToolSpec(
            name=name,
            description=FACTS["tools"][name]["description"],
            parameters={
                "type": "object",
                "properties": {argument: {"type": "string"} for argument in arguments},
                "required": arguments,
            },
        )
        for name, arguments in _ARGUMENTS.items()
    )

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        stages = ("being packed", "on its way", "at the depot")
        self._orders = {order: stages[i % 3] for i, order in enumerate(ORDER_IDS)}
        self._stock = {product: 2 + i * 7 % 19 for i, product in enumerate(FACTS["products"])}
        return EnvState()

    def step(self, action: Action) -> Observation:
        try:
            result = self._call(action.name or "", action.arguments)
        except ValueError as refusal:
            return Observation(content=f"Error: {refusal}", is_error=True)
        return Observation(content=json.dumps(result))

    def close(self) -> None:
        pass

    def _call(self, tool: str, given: Json) -> Json:
        if tool not in _ARGUMENTS:
            raise ValueError(f"there is no tool {tool}")
        if set(given) != set(_ARGUMENTS[tool]) or not all(type(v) is str for v in given.values()):
            raise ValueError(f"{tool} takes {' and '.join(_ARGUMENTS[tool])}, as text")
        if tool == "count_product":
            if given["product"] not in self._stock:
                raise ValueError("no such product")
            return {"in_stock": self._stock[given["product"]]}
        if (order := given["order_id"]) not in self._orders:
            raise ValueError("no such order")
        if tool != "get_order_status" and self._orders[order] == "cancelled":
            raise ValueError("the order is cancelled")
        if tool == "cancel_order":
            self._orders[order] = "cancelled"
        elif tool == "change_delivery_city":
            self._orders[order] = f"on its way to {given['city']}"
        return {"status": self._orders[order]}
