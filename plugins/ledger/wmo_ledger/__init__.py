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


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("receipts", "wmo_ledger.receipts:ReceiptsCommand", "Show what model calls cost.")
    ]
