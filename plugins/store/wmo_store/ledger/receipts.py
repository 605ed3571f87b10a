"""Put every receipt in the ledger."""

from wmo_core import Context, Ledger, Receipt, Usage


class LedgerReceipts:
    def __init__(self, context: Context) -> None:
        self._ledger = context.service(Ledger)

    def price(self, model: str, usage: Usage) -> None:
        return None

    def record(self, receipt: Receipt) -> None:
        self._ledger.save_receipt(receipt)
