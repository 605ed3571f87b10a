"""wmo asks `price` about each model call, and then hands its receipt to `record`."""

import threading

from pydantic import BaseModel, Field

from wmo_core import Context, Receipt, Usage


class JournalReceipts:
    class Options(BaseModel):
        usd_per_million: dict[str, float] = Field(
            default={}, description="The price of a million tokens of each PROVIDER:MODEL."
        )

    def __init__(self, context: Context) -> None:
        self.context = context
        self.lock = threading.Lock()  # calls come from many threads

    def price(self, model: str, usage: Usage) -> float | None:
        rate: float | None = self.context.options.usd_per_million.get(model)
        # An unknown price is None, never zero.
        return None if rate is None else rate * (usage.input_tokens + usage.output_tokens) / 1e6

    def record(self, receipt: Receipt) -> None:
        path = self.context.folder(self.context.name) / "receipts.jsonl"
        with self.lock, path.open("a", encoding="utf-8") as file:
            file.write(receipt.model_dump_json() + "\n")
