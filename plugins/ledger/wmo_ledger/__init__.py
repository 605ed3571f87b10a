"""Keep runs, candidates, outcomes and receipts in SQLite."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component(
            "ledger", "wmo_ledger.ledger:SqliteLedger", "Runs, candidates, outcomes and receipts."
        )
    ]


@hookimpl
def wmo_receipts() -> list[Component]:
    return [
        Component(
            "ledger", "wmo_ledger.receipts:LedgerReceipts", "Save every receipt in the ledger."
        )
    ]
